package main

import (
	"context"
	"errors"
	"slices"

	"github.com/shardwarden/shardwarden/internal/cli/doctor"
)

type doctorCommand struct {
	remote
}

func (c *doctorCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	credentials, err := c.credentials()
	if err != nil {
		return err
	}
	var findings []doctor.Finding
	err = c.onFirstNode(ctx, credentials, func(server string) (err error) {
		findings, err = doctor.Examine(ctx, server, credentials)
		return err
	})
	if err != nil {
		return err
	}
	var rows [][]string
	for _, finding := range findings {
		rows = append(rows, []string{string(finding.Level), finding.Check, finding.Detail})
		if finding.Advice != "" {
			rows = append(rows, []string{"", "", "-> " + finding.Advice})
		}
	}
	c.table(rows)
	failed := slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Level == doctor.Fail })
	err = c.emit(map[string]any{"ok": !failed, "findings": findings})
	if failed {
		return errors.Join(errReported, err)
	}
	return err
}
