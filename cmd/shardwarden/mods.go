package main

type modCommands struct {
	Diff      diffCommand      `cmd:"" help:"Show what a manifest would change."`
	Lint      lintCommand      `cmd:"" help:"Find errors in manifests, and conflicts among them. Needs no node."`
	Export    exportCommand    `cmd:"" help:"Print modules as a manifest, as Enforce Script or as fingerprints."`
	Schema    schemaCommand    `cmd:"" help:"Print the JSON Schema of a manifest, for editors."`
	Range     rangeCommand     `cmd:"" help:"Find a free range of ids, or allocate one."`
	Module    moduleCommand    `cmd:"" help:"See a module's history, roll it back or purge it."`
	Handshake handshakeCommand `cmd:"" help:"Name the RPCs in which a build of a mod differs from the registry."`
}
