package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/witness"
)

type verifyCommand struct {
	File        string   `arg:"" help:"An approval event or an evidence bundle."`
	Keys        string   `placeholder:"JWKS" help:"The public keys that you trust, as saved from /v1/keys. A bundle needs them."`
	Digest      string   `help:"The digest that the event should have."`
	Signature   string   `placeholder:"FILE" help:"The event's signature, as saved from /v1/requests/{id}/signature."`
	Since       string   `placeholder:"CHECKPOINT" help:"An earlier checkpoint, or an earlier bundle, that the bundle's ledger must extend."`
	Consistency string   `placeholder:"FILE" help:"A proof saved from /v1/ledger/consistency, for a --since that the bundle cannot prove alone."`
	Passkeys    []string `placeholder:"FILE" sep:"none" help:"A person's public keys, as they downloaded them at /passkeys. Their approvals must be signed with these. Repeatable."`
	Witness     []string `placeholder:"KEY" sep:"none" env:"-" help:"The key of a witness that must have cosigned every entry of the bundle. Repeatable."`
	JSON        bool     `name:"json" help:"Print the result as JSON."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	report, err := c.verify(ctx)
	if ctx.Err() != nil {
		return errors.New("interrupted before there was a result")
	}
	if err != nil {
		return wrongUse("%w", err)
	}
	if c.JSON {
		err = json.MarshalWrite(os.Stdout, report, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
		fmt.Println()
	} else {
		printReport(report)
	}
	if err == nil && !report.Valid {
		return exitError{status: exitFailed}
	}
	return err
}

func (c *verifyCommand) verify(ctx context.Context) (report event.Report, err error) {
	keys, err := parseFile("--keys", c.Keys, event.ParseKeySet)
	if err != nil {
		return report, err
	}
	file, size, err := openSized(c.File)
	if err != nil {
		return report, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends a long check
	// A bundle whose first bytes are damaged is still a failed bundle, and not a misused flag.
	if bundle.IsBundle(file) || strings.HasSuffix(strings.ToLower(c.File), ".zip") {
		return c.verifyBundle(file, size, keys)
	}
	return c.verifyEvent(file, keys)
}

func (c *verifyCommand) verifyEvent(file io.Reader, keys event.KeySet) (report event.Report, err error) {
	if c.Since != "" || c.Consistency != "" || len(c.Passkeys) > 0 || len(c.Witness) > 0 {
		return report, fmt.Errorf("--since, --consistency, --passkeys and --witness are for bundles, and %s is not one", c.File)
	}
	against := event.Against{Keys: keys}
	if against.Digest, err = event.ParseDigest(c.Digest); err != nil {
		return report, fmt.Errorf("--digest: %w", err)
	}
	if against.Signature, err = parseFile("--signature", c.Signature, event.ParseSignature); err != nil {
		return report, err
	}
	content, err := readSmall(file)
	if err != nil {
		return report, fmt.Errorf("%s: %w", c.File, err)
	}
	return event.Verify(content, against), nil
}

func (c *verifyCommand) verifyBundle(file io.ReaderAt, size int64, keys event.KeySet) (report event.Report, err error) {
	switch {
	case c.Keys == "":
		return report, errors.New("a bundle is checked against keys that you trust: give --keys, with the file from the issuer's /v1/keys")
	case c.Digest != "" || c.Signature != "":
		return report, errors.New("--digest and --signature are for events; a bundle carries its own signature")
	case c.Consistency != "" && c.Since == "":
		return report, errors.New("--consistency needs --since")
	}
	progress := newProgress("Verifying")
	defer progress.finish()
	against := bundle.Against{Keys: keys, Progress: progress.set}
	if c.Since != "" {
		if against.Since, _, err = readCheckpoint(c.Since); err != nil {
			return report, err
		}
	}
	if against.Consistency, err = parseFile("--consistency", c.Consistency, bundle.ParseConsistency); err != nil {
		return report, err
	}
	for _, path := range c.Passkeys {
		pinned, err := parseFile("--passkeys", path, passkey.ParseFile)
		if err != nil {
			return report, err
		} else if pinned == nil {
			return report, errors.New("--passkeys names no file")
		}
		against.Passkeys = append(against.Passkeys, pinned...)
	}
	for _, text := range c.Witness {
		key, err := witness.ParseKey(text)
		if err != nil {
			return report, fmt.Errorf("--witness: %w", err)
		}
		against.Witnesses = append(against.Witnesses, key)
	}
	return bundle.Verify(file, size, against), nil
}

func printReport(r event.Report) {
	line := func(verdict, name, detail string) {
		fmt.Printf("%-12s %s: %s\n", verdict, name, export.Visible(detail))
	}
	for _, note := range r.Checked {
		line("ok", note.Check, note.Detail)
	}
	for _, f := range r.Failures {
		line("FAILED", f.Code, strings.TrimSpace(f.Pointer+" "+f.Detail))
	}
	for _, note := range r.NotChecked {
		line("not checked", note.Check, note.Detail)
	}
	if r.Digest != "" {
		fmt.Printf("%-12s %s\n", "digest", r.Digest)
	}
	fmt.Println(r.Verdict())
}
