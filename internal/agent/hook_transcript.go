package agent

import (
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/plain"
)

// How much is read at each end. Transcripts grow to many megabytes, and the hook runs before every tool call.
const (
	transcriptHead = 1 << 20
	transcriptTail = 128 << 10
)

// transcriptLag is how far a host's file may be behind its events.
const transcriptLag = 2 * time.Second

// readTranscript returns the user's first turn and the turns at the end of a
// session. Evidence is optional, so what cannot be read is left out.
func (host *Host) readTranscript(path string) (turns []client.Turn) {
	file, size := openRegular(path)
	if file == nil {
		return nil
	}
	defer file.Close()
	tail := max(0, size-transcriptTail)
	if tail > 0 {
		for turn := range host.turnsIn(io.LimitReader(file, transcriptHead)) {
			if turn.Role == "user" {
				turns = append(turns, turn)
				break
			}
		}
	}
	latest := slices.Collect(host.turnsIn(io.NewSectionReader(file, tail, transcriptTail)))
	if tail > 0 && len(latest) > 0 {
		latest[0].AfterGap = true
	}
	return append(turns, latest...)
}

func (host *Host) turnsIn(r io.Reader) iter.Seq[client.Turn] {
	return func(yield func(client.Turn) bool) {
		var last client.Turn // Gemini writes a message again each time that one of its calls moves on
		for lines := lineScanner(plain.Reader(r)); lines.Scan(); {
			turn := host.turn(lines.Bytes())
			if turn.Text == "" || turn == last {
				continue
			}
			if last = turn; !yield(turn) {
				return
			}
		}
	}
}

// openRegular returns nil for what is no plain file: opening a pipe could hang.
func openRegular(path string) (_ *os.File, size int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0
	}
	file, _ := os.Open(path)
	return file, info.Size()
}

// hasLine reads a file up to the first line that is wanted.
func hasLine(path string, wanted func(line []byte) bool) bool {
	file, _ := openRegular(path)
	if file == nil {
		return false
	}
	defer file.Close()
	for lines := lineScanner(plain.Reader(file)); lines.Scan(); {
		if wanted(lines.Bytes()) {
			return true
		}
	}
	return false
}

// awaitLine is hasLine for a transcript that its host may not have written yet.
func awaitLine(path string, wanted func(line []byte) bool) bool {
	for giveUp := time.Now().Add(transcriptLag); !hasLine(path, wanted); time.Sleep(transcriptLag / 40) {
		if time.Now().After(giveUp) {
			return false
		}
	}
	return true
}

// contentText returns the text of a string or of a list of content blocks.
func contentText(content jsontext.Value) string {
	var text string
	if content.Kind() == '"' && json.Unmarshal(content, &text) == nil {
		return text
	}
	var blocks []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &blocks) != nil {
		return ""
	}
	for _, block := range blocks {
		text += block.Text + "\n"
	}
	return strings.TrimSpace(text)
}
