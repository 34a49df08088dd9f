package main

type modCommands struct{}
