package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const createAttempts, createPause = 3, 500 * time.Millisecond

type tokenCommand struct {
	Create createTokenCommand `cmd:"" help:"Make a token, and print it this once."`
	List   listTokensCommand  `cmd:"" help:"Show the tokens, but never their text."`
	Revoke revokeTokenCommand `cmd:"" help:"End a token, and its open streams."`
	Whoami whoamiCommand      `cmd:"" help:"Show what the token in use allows."`
}

type createTokenCommand struct {
	Name    string   `arg:"" help:"What to call it in lists and in the audit trail."`
	Role    string   `default:"shard" enum:"shard,read,admin" help:"shard, read or admin."`
	Shard   string   `help:"For a shard token: the name that it speaks for, or a prefix such as 'eu-*'."`
	Module  []string `help:"For a shard token: the only modules that it may register or replace."`
	Expires lifetime `help:"How long it lasts, such as 12h or 90d. Default: until it is revoked." placeholder:"DURATION"`
	Out     string   `help:"Write it to this file instead. A token that is there already is used, so this can be repeated." placeholder:"FILE"`
	remote
}

// A lifetime is a duration that may also be given in days.
type lifetime struct{ time.Duration }

func (l *lifetime) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	if days, ok := strings.CutSuffix(string(text), "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		duration = time.Duration(count) * 24 * time.Hour //nolint:gosec // 16 bits
	}
	if err != nil || duration < time.Second {
		return fmt.Errorf("must be a second or more, such as 12h or 90d, not %q", text)
	}
	l.Duration = duration
	return nil
}

// Run makes the token here. The cluster gets only its hash, and a repeat is safe.
func (c *createTokenCommand) Run(ctx context.Context) error {
	token, err := c.text()
	if err != nil {
		return err
	}
	request := &api.CreateTokenRequest{
		Name: c.Name, Role: c.Role, Shard: c.Shard, Modules: c.Module, ExpiresInSeconds: int64(c.Expires.Seconds()), Hash: access.Hash(token),
	}
	reply, quiet := &api.CreateTokenResponse{}, c.remote
	quiet.JSON = false
	for attempt := 1; ; attempt++ {
		if err = quiet.invoke(ctx, request, reply); err == nil {
			break
		}
		if failure, _ := errors.AsType[*api.Error](err); !failure.Temporary() || attempt == createAttempts || ctx.Err() != nil {
			return err
		}
		time.Sleep(createPause)
	}
	if c.Out == "" {
		reply.Token = token
	}
	switch {
	case c.JSON:
		return printJSON(wirejson.Reply(reply, nil))
	case c.Out != "":
		c.say("Token %s (%s) is in %s.", c.Name, reply.GetInfo().GetId(), c.Out)
		return nil
	}
	// Only the token goes to standard output, for TOKEN=$(...).
	fmt.Fprintf(os.Stderr, "Token %s (%s). It is not shown again:\n", plain(c.Name), plain(reply.GetInfo().GetId()))
	_, err = fmt.Println(token)
	return err
}

// text saves a new token before it counts, so that none is ever live but lost.
func (c *createTokenCommand) text() (string, error) {
	if c.Out == "" {
		return access.NewToken(), nil
	}
	token, err := secret.ReadFile(c.Out)
	if errors.Is(err, fs.ErrNotExist) {
		token = access.NewToken()
		return token, writeWhole(c.Out, []byte(token+"\n"))
	}
	if token = strings.TrimSpace(token); err == nil && !access.WellFormed(token) {
		err = fmt.Errorf("%s exists, and does not hold a token", c.Out)
	}
	return token, err
}

type listTokensCommand struct {
	remote
}

func (c *listTokensCommand) Run(ctx context.Context) error {
	reply := &api.ListTokensResponse{}
	if err := c.invoke(ctx, &api.ListTokensRequest{}, reply); err != nil {
		return err
	}
	c.showTokens(reply.GetTokens()...)
	if !reply.GetInForce() {
		c.say("Tokens are not in force: this node has no --secret-file.")
	}
	c.sayIfStale(reply.GetStale())
	return nil
}

func (o output) showTokens(tokens ...*api.TokenInfo) {
	rows := [][]string{{"ID", "NAME", "ROLE", "SHARD", "MODULES", "STATE", "CREATED", "EXPIRES"}}
	for _, token := range tokens {
		rows = append(rows, []string{
			token.GetId(), token.GetName(), token.GetRole(), cmp.Or(token.GetShard(), "-"), cmp.Or(strings.Join(token.GetModules(), ","), "-"),
			token.GetState(), token.GetCreated(), cmp.Or(token.GetExpires(), "never"),
		})
	}
	o.table(rows)
}

func (o output) sayIfStale(stale bool) {
	if stale {
		o.say("This node cannot reach the leader, so the latest changes may be missing.")
	}
}

type revokeTokenCommand struct {
	Which string `arg:"" help:"Its name or id, or the token itself."`
	remote
}

func (c *revokeTokenCommand) Run(ctx context.Context) error {
	request, reply := &api.RevokeTokenRequest{Id: c.Which}, &api.RevokeTokenResponse{}
	if access.WellFormed(c.Which) {
		request.Id = access.ID(c.Which)
	}
	err := c.invoke(ctx, request, reply)
	if err == nil {
		c.say("Revoked %s (%s).", reply.GetInfo().GetName(), reply.GetInfo().GetId())
	}
	return err
}

type whoamiCommand struct {
	remote
}

func (c *whoamiCommand) Run(ctx context.Context) error {
	reply := &api.WhoamiResponse{}
	if err := c.invoke(ctx, &api.WhoamiRequest{}, reply); err != nil {
		return err
	}
	if reply.GetInfo() == nil {
		c.say("%s, without a token.", reply.GetRole())
	} else {
		c.showTokens(reply.GetInfo())
	}
	return nil
}
