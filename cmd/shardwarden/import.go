package main

type dayzCommands struct{}
