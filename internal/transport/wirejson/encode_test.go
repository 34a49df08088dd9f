package wirejson_test

import (
	"encoding/json"
	"errors"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

func TestReply(t *testing.T) {
	for _, c := range []struct {
		reply proto.Message
		err   error
		want  string
	}{
		{&api.ReportPayloadFailureResponse{}, nil, `{"ok":true}`},
		{&api.ConnectResponse{}, nil, `{"ok":true,"outcome":"","send":[],"intervals":[],"handover":""}`},
		{&api.GetRPCResponse{}, nil, `{"ok":true,"registered":false,"stale":false}`},
		{&api.HeartbeatResponse{Outcome: "\"\n\xff", Revision: 7}, nil, `{"ok":true,"outcome":"\"\n` + "\ufffd" + `","revision":7,"superseded":false,"checkpoint":""}`},
		{
			&api.CheckResponse{Verdicts: []*api.Verdict{{}}}, nil,
			`{"ok":true,"verdicts":[{"accepted":false,"reason":"","message":"","retry_after_ms":0,"degraded":false}]}`,
		},
		{nil, errors.New("gone"), `{"ok":false,"error":{"code":"unavailable","message":"gone","conflicts":[]}}`},
	} {
		if got := string(wirejson.Reply(c.reply, c.err)); got != c.want+"\n" {
			t.Errorf("got %swant %s", got, c.want)
		}
	}
}

func TestRequestKeepsOnlyRequiredZeros(t *testing.T) {
	if got, want := string(wirejson.Request(oneCall(&api.Call{}))), `{"calls":[{"rpc_id":0}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// everyMessage returns each message of the API with all its fields set.
func everyMessage(t testing.TB) (messages []proto.Message) {
	service := api.File_shardwarden_v1_shardwarden_proto.Services().Get(0)
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		for _, descriptor := range []protoreflect.MessageDescriptor{method.Input(), method.Output()} {
			kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
			if err != nil {
				t.Fatal(err)
			}
			messages = append(messages, fill(t, kind.New()).Interface())
		}
	}
	return messages
}

// samples has a value of each kind that the package can read and write.
var samples = map[protoreflect.Kind]any{
	protoreflect.StringKind: "é\"", protoreflect.BytesKind: []byte{0xff}, protoreflect.BoolKind: true, protoreflect.DoubleKind: 0.1,
	protoreflect.Int32Kind: int32(-3), protoreflect.Int64Kind: int64(1 << 40), protoreflect.Uint64Kind: uint64(1 << 40),
}

func fill(t testing.TB, message protoreflect.Message) protoreflect.Message {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case i >= 64 || field.IsMap() || field.Message() == nil && samples[field.Kind()] == nil:
			t.Fatalf("wirejson cannot carry %s", field.FullName())
		case field.Name() == "json": // which protojson would quote; internal/test/e2e/messages tests it
		case field.Message() != nil && field.IsList():
			fill(t, message.Mutable(field).List().AppendMutable().Message())
		case field.Message() != nil:
			fill(t, message.Mutable(field).Message())
		case field.IsList():
			message.Mutable(field).List().Append(protoreflect.ValueOf(samples[field.Kind()]))
		default:
			message.Set(field, protoreflect.ValueOf(samples[field.Kind()]))
		}
	}
	return message
}

func TestEveryMessageAgreesWithProtojson(t *testing.T) {
	for _, want := range everyMessage(t) {
		read := dynamicpb.NewMessage(want.ProtoReflect().Descriptor())
		reply := wirejson.Reply(want, nil)
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(reply, read); err != nil || !proto.Equal(read, want) {
			t.Errorf("protojson reads %s as %v, %v", reply, read, err)
		}
		theirs, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		for _, body := range [][]byte{theirs, wirejson.Request(want)} {
			got := want.ProtoReflect().New().Interface()
			if err := wirejson.Decode(body, got); err != nil || !proto.Equal(got, want) {
				t.Errorf("%s reads as %v, %v", body, got, err)
			}
		}
	}
}

// A body is refused with a code and a short message, or what it was read as can
// be sent on, in JSON and in protobuf, and means the same.
func FuzzDecode(f *testing.F) {
	messages := everyMessage(f)
	for i, message := range messages {
		f.Add(uint8(i), wirejson.Request(message))
	}
	f.Add(uint8(0), []byte("\ufeff"+`{"token":null,"module":7,"min":"1e2","max":[]}`))
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		kind := messages[int(which)%len(messages)].ProtoReflect()
		first, second := kind.New().Interface(), kind.New().Interface()
		if err := wirejson.Decode(body, first); err != nil {
			failure, _ := errors.AsType[*api.Error](err)
			if code := failure.GetCode(); code != api.CodeInvalidArgument && code != api.CodeLimitExceeded || len(failure.GetMessage()) > 10_000 {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		if _, err := proto.Marshal(first); err != nil {
			t.Fatal(err)
		}
		again := wirejson.Request(first)
		if err := wirejson.Decode(again, second); err != nil || !json.Valid(again) || !proto.Equal(first, second) {
			t.Fatalf("%v became %s, and then %v, %v", first, again, second, err)
		}
	})
}
