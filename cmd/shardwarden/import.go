package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/shardwarden/shardwarden/internal/cli/enforce"
	"github.com/shardwarden/shardwarden/internal/cli/manifestfile"
	"github.com/shardwarden/shardwarden/registry"
)

type dayzCommands struct {
	Import importCommand `cmd:"" help:"Print a manifest from a DayZ mod's Enforce Script."`
}

type importCommand struct {
	Dir     string   `arg:"" help:"The folder of the mod's scripts, or one script."`
	Define  []string `help:"Names that count as defined for #ifdef." placeholder:"NAME"`
	Include []string `help:"A folder of scripts whose enums and constants the mod uses. May be repeated." placeholder:"DIR" sep:"none"`
	Enums   bool     `help:"List the values of RPC enums as reserved ids, for a mod without RaG Core."`
	Enum    []string `help:"With --enums: the enums to list; * matches any text. The default is *RPC*." placeholder:"NAME"`
	As      string   `help:"With --enums: the name of the module. The default is that of the mod's folder." placeholder:"MODULE"`
	output
}

func (c *importCommand) Validate() error {
	if !c.Enums && (len(c.Enum) > 0 || c.As != "") {
		return errors.New("--enum and --as need --enums")
	}
	return nil
}

func (c *importCommand) Run() error {
	scripts, err := enforce.Read(c.Dir, enforce.Options{Defines: c.Define, Include: c.Include})
	if err != nil {
		return err
	}
	manifest, err := c.manifest(scripts)
	for _, note := range scripts.Notes() {
		fmt.Fprintln(os.Stderr, "note:", plain(note))
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(manifestfile.JSON(manifest))
	}
	_, err = os.Stdout.Write(manifestfile.YAML(manifest))
	return err
}

func (c *importCommand) manifest(scripts *enforce.Scripts) (registry.Manifest, error) {
	if !c.Enums {
		return scripts.Registrations()
	}
	if len(c.Enum) == 0 {
		c.Enum = []string{"*RPC*"}
	}
	if c.As == "" {
		folder, err := filepath.Abs(c.Dir)
		if err != nil {
			return registry.Manifest{}, err
		}
		c.As = modName(folder)
	}
	return scripts.Enums(c.As, c.Enum)
}

var standardFolder = regexp.MustCompile(`(?i)^(addons|scripts|[1-5]_(core|gamelib|game|world|mission))$`)

// modName returns the name of the mod's folder. It skips folders that every mod has, since
// two mods would then get the same name.
func modName(path string) string {
	for standardFolder.MatchString(filepath.Base(path)) {
		path = filepath.Dir(path)
	}
	return strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "@"), ".c")
}
