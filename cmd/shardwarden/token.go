package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/atomicfile"
	"github.com/shardwarden/shardwarden/internal/shared/parse"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const (
	createAttempts   = 3
	createRetryDelay = 500 * time.Millisecond
)

type tokenCommand struct {
	Create createTokenCommand `cmd:"" help:"Create a token and print it. It cannot be shown again."`
	List   listTokensCommand  `cmd:"" help:"List the tokens, without their secret text."`
	Revoke revokeTokenCommand `cmd:"" help:"Revoke a token, and close its open streams."`
	Whoami whoamiCommand      `cmd:"" help:"Show what the token in use allows."`
}

type createTokenCommand struct {
	Name    string   `arg:"" help:"The token's name, for lists and the audit trail."`
	Role    string   `default:"shard" enum:"shard,read,admin" help:"The token's role: shard, read or admin."`
	Shard   string   `help:"For a shard token: the shard name that it may use, or a prefix such as 'eu-*'."`
	Module  []string `help:"For a shard token: the only modules that it may register or replace."`
	Expires lifetime `help:"How long the token is valid, such as 12h or 90d. Default: until it is revoked." placeholder:"DURATION"`
	Out     string   `help:"Write the token to this file instead of printing it. If the file already holds a token, that one is registered, so the command is safe to repeat." placeholder:"FILE"`
	remote
}

// A lifetime is a duration of at least a second.
type lifetime struct{ time.Duration }

func (l *lifetime) UnmarshalText(text []byte) error {
	duration, err := parse.Duration(string(text))
	if err != nil || duration < time.Second {
		return fmt.Errorf("must be a second or more, such as 12h or 90d, not %q", text)
	}
	l.Duration = duration
	return nil
}

// Run generates the token itself. The cluster gets only its hash, so a retry is safe.
func (c *createTokenCommand) Run(ctx context.Context) error {
	token, err := c.loadOrGenerate()
	if err != nil {
		return err
	}
	request := &api.CreateTokenRequest{
		Name: c.Name, Role: c.Role, Shard: c.Shard, Modules: c.Module, ExpiresInSeconds: int64(c.Expires.Seconds()), Hash: access.Hash(token),
	}
	reply, err := c.create(ctx, request)
	if err != nil {
		return err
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
	notify("Token %s (%s). It is not shown again:", c.Name, reply.GetInfo().GetId())
	_, err = fmt.Println(token)
	return err
}

// create sends request, and retries after a temporary failure.
func (c *createTokenCommand) create(ctx context.Context, request *api.CreateTokenRequest) (*api.CreateTokenResponse, error) {
	for attempt := 1; ; attempt++ {
		reply := &api.CreateTokenResponse{}
		err := c.invokeSilently(ctx, request, reply)
		failure, _ := errors.AsType[*api.Error](err)
		if err == nil || !failure.Temporary() || attempt == createAttempts || ctx.Err() != nil {
			return reply, err
		}
		time.Sleep(createRetryDelay)
	}
}

// loadOrGenerate returns the token to register. A new one is saved to --out before it is
// registered, so that a valid token is never lost.
func (c *createTokenCommand) loadOrGenerate() (string, error) {
	if c.Out == "" {
		return access.NewToken(), nil
	}
	token, err := secret.ReadFile(c.Out)
	if errors.Is(err, fs.ErrNotExist) {
		token = access.NewToken()
		return token, atomicfile.WriteSecret(c.Out, []byte(token+"\n"))
	}
	token = strings.TrimSpace(token)
	if err == nil && !access.WellFormed(token) {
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

type revokeTokenCommand struct {
	Which string `arg:"" help:"The token's name or id, or the token itself."`
	remote
}

func (c *revokeTokenCommand) Run(ctx context.Context) error {
	request := &api.RevokeTokenRequest{Id: c.Which}
	reply := &api.RevokeTokenResponse{}
	if access.WellFormed(c.Which) {
		request.Id = access.ID(c.Which)
	}
	if err := c.invoke(ctx, request, reply); err != nil {
		return err
	}
	c.say("Revoked %s (%s).", reply.GetInfo().GetName(), reply.GetInfo().GetId())
	return nil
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
