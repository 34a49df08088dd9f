package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/atomicfile"
)

type initCommand struct {
	Dir       string `arg:"" default:"." help:"The folder for the cluster secret, the admin token and the config."`
	IfMissing bool   `help:"Do nothing if the secret and the config already exist."`
	output
}

func (c *initCommand) Run() error {
	dir, err := filepath.Abs(c.Dir) // so that the config works from anywhere
	if err != nil {
		return err
	}
	secretPath := filepath.Join(dir, "cluster.secret")
	tokenPath := filepath.Join(dir, "admin.token")
	configPath := filepath.Join(dir, "shardwarden.yaml")
	paths := map[string]any{"secret_file": secretPath, "token_file": tokenPath, "config": configPath}
	found := existing(secretPath, tokenPath, configPath)
	switch {
	case c.IfMissing && len(existing(secretPath, configPath)) == 2: // the token may have been moved to a safer place
		c.say("%s is set up already.", dir)
		return c.emit(paths)
	case len(found) > 0:
		return fmt.Errorf("%s exists, and init overwrites nothing; name another folder", strings.Join(found, " and "))
	}

	token := access.NewToken()
	config := "# For every node.\n" + setting("secret-file", secretPath) + setting("first-token-hash", access.Hash(token)) +
		"\n# For the other commands. A node does not need this file.\n" + setting("token-file", tokenPath)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	err = errors.Join(
		atomicfile.WriteSecret(secretPath, []byte(secret.New()+"\n")),
		atomicfile.WriteSecret(tokenPath, []byte(token+"\n")))
	if err != nil {
		return err
	}
	// The config holds nothing secret, and a node may run as another user.
	if err := os.WriteFile(configPath, []byte(config), 0o644); err != nil { //nolint:gosec // see above
		return err
	}
	c.table([][]string{
		{secretPath, "the cluster secret: copy it to every node, and nowhere else"},
		{tokenPath, "the first admin token"},
		{configPath, "a config that names both"},
	})
	c.say("")
	c.say("Start a node:    shardwarden serve --config %s --listen 0.0.0.0:7400", configPath)
	c.say("Let a shard in:  shardwarden token create eu-1 --shard eu-1 --config %s", configPath)
	return c.emit(paths)
}

func existing(paths ...string) (found []string) {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}

func setting(flag, value string) string {
	line, _ := yaml.Marshal(map[string]string{flag: value}) // text always encodes
	return string(line)
}

type secretCommand struct {
	New newSecretCommand `cmd:"" help:"Print a new secret, as a line for --secret-file."`
}

type newSecretCommand struct{}

func (newSecretCommand) Run() error {
	_, err := fmt.Println(secret.New())
	return err
}
