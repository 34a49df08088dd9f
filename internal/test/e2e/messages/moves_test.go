package messages

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
)

func TestMessagesWaitForAPlayerInTransit(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		a.Post("/v1/players/connect", `{"shard": "eu-1", "identity": "bob", "connection": "c1"}`)
		a.transfer("eu-1", "bob")
		a.send(invite("1", "bob")+","+invite("2", "bob"), "bob@:held; bob@:held")
		b.send(invite("3", "bob"), "bob@:held")
		b.take("eu-1", "")

		for range 2 {
			b.Post("/v1/players/connect", `{"shard": "eu-2", "identity": "bob", "request_id": "again"}`).Want(t, ok, "outcome", "moved")
		}
		a.send(invite("4", "bob"), "bob@eu-2:queued")
		a.take("eu-2", "1[bob] 2[bob] 3[bob] 4[bob]")
		a.take("eu-1", "moved:bob").Want(t, ok, "deliveries.0.origin", "eu-2", "deliveries.0.connection", "c1")
	})
}

func TestAMessageFollowsAPlayerWhoHasLeft(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		a.connect("eu-2", "bob", "cy", "di", "eve")
		sent := a.send(invite("hi", "bob", "cy", "di", "eve"), "bob@eu-2:queued cy@eu-2:queued di@eu-2:queued eve@eu-2:queued")
		cursor := b.peek("eu-2", "hi[bob cy di eve]").Field("cursor")

		a.connect("eu-3", "bob")
		b.handBack("eu-2", cursor, "bob", "queued")
		a.handBack("eu-2", cursor, "bob", "queued") // a retry
		b.take("eu-3", "hi[bob]").Want(t, ok, "deliveries.0.hops", "1", "deliveries.0.origin", "eu-1", "deliveries.0.id", sent.Field("results.0.id"))

		// The hand-back is quicker than the shard's own disconnect. It blocks no later message.
		b.handBack("eu-2", cursor, "cy", "held")
		a.send(invite("later", "cy"), "cy@eu-2:queued")
		a.transfer("eu-2", "cy")
		a.connect("eu-3", "cy")
		b.take("eu-3", "hi[cy]")

		a.Post("/v1/players/disconnect", `{"shard": "eu-2", "identity": "di"}`)
		b.handBack("eu-2", cursor, "di", "offline")

		b.Try("/v1/messages/hand-back", `{"shard": "eu-2", "returns": [{"cursor": %q, "identities": ["stranger"]}]}`, cursor).Want(t, http.StatusBadRequest)
		b.handBack("eu-3", cursor, "eve", "expired") // it is in another's inbox
		b.take("eu-2", "hi[bob cy di eve] moved:bob later[cy] moved:cy")
		b.handBack("eu-2", cursor, "eve", "expired")
	})
}

func TestAMessageIsHandedBackABoundedNumberOfTimes(t *testing.T) {
	t.Parallel()
	e := start(t, node.Config{})
	e.connect("s0", "bob")
	e.send(invite("hi", "bob"), "bob@s0:queued")
	for hop := range 9 {
		shard := "s" + strconv.Itoa(hop)
		want := "queued"
		if hop == 8 {
			want = "too_many_hops"
		}
		cursor := e.peek(shard, "hi[bob]").Field("cursor")
		e.connect("s"+strconv.Itoa(hop+1), "bob")
		e.handBack(shard, cursor, "bob", want)
	}
	e.peek("s9", "")
}

func TestHeldMessagesHaveOneBound(t *testing.T) {
	t.Parallel()
	// Each of the 64 buckets has room for one small box.
	onBothStores(t, node.Config{HeldBytes: 64 * 8192}, func(_ *testing.T, a, _ endpoint) {
		a.connect("eu-2", "bob")
		a.transfer("eu-2", "bob")
		a.send(invite("small", "bob"), "bob@:held")
		a.send(invite(strings.Repeat("x", 2048), "bob"), "bob@:full")
	})
}
