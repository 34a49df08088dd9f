package main

type explainCommands struct{}
