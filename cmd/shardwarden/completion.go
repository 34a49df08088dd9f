package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// completeWord is a hidden command that the completion scripts run, with the words before
// the cursor, to get the candidates. So the scripts are never out of date.
const completeWord = "__complete"

var completionScripts = map[string]string{
	"bash": `_shardwarden() {
  local words
  words=$(shardwarden __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}")
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}" | if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then cat; else grep -v '^-'; fi)
}
complete -o default -F _shardwarden shardwarden
`,
	"zsh": `#compdef shardwarden
_shardwarden() {
  compadd -- ${(f)"$(shardwarden __complete ${words[2,CURRENT-1]})"}
  _files
}
compdef _shardwarden shardwarden
`,
	"fish": `complete -c shardwarden -a '(shardwarden __complete (commandline -opc)[2..])'
`,
	"powershell": `Register-ArgumentCompleter -Native -CommandName shardwarden -ScriptBlock {
  param($word, $command, $cursor)
  $before = @($command.CommandElements | Select-Object -Skip 1 | Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { "$_" })
  shardwarden __complete @before | Where-Object { $_ -like "$word*" }
}
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish,powershell" help:"The shell: bash, zsh, fish or powershell."`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

// complete prints what may follow words: subcommands, flags, or the values of an enum.
func complete(command *kong.Node, words []string) {
	for _, word := range words {
		for _, child := range command.Children {
			if child.Name == word {
				command = child
				break
			}
		}
	}
	var candidates []string
	for _, child := range command.Children {
		candidates = append(candidates, child.Name)
	}
	for _, argument := range command.Positional {
		candidates = append(candidates, strings.FieldsFunc(argument.Enum, func(r rune) bool { return r == ',' })...)
	}
	if command.DefaultCmd != nil {
		command = command.DefaultCmd
	}
	for _, group := range command.AllFlags(true) {
		for _, flag := range group {
			if len(words) > 0 && words[len(words)-1] == "--"+flag.Name && !flag.IsBool() {
				fmt.Println(strings.ReplaceAll(flag.Enum, ",", "\n"))
				return
			}
			candidates = append(candidates, "--"+flag.Name)
		}
	}
	fmt.Println(strings.Join(candidates, "\n"))
}
