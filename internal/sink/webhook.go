package sink

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	secretPrefix      = "whsec_"
	webhookBatchBytes = 96_000 // common web frameworks stop at 100 kB
	noticesPerPost    = 200
)

// NewWebhookSecret returns a fresh signing secret.
func NewWebhookSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Hook posts to a receiver of Standard Webhooks.
type Hook struct {
	endpoint endpoint
	signers  []*standardwebhooks.Webhook // several while the receiver changes over
}

// NewHook checks c, whose secret may be several, separated by spaces.
func NewHook(c Config) (*Hook, error) {
	e, err := newEndpoint(c, "/")
	if err != nil {
		return nil, err
	}
	h := &Hook{endpoint: e}
	for secret := range strings.SplitSeq(c.Secret, " ") {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
		if err != nil || len(key) < 24 || len(key) > 64 {
			return nil, invalid("secret", "A webhook's secret is %s followed by 24 to 64 random bytes in base64. Make one with: echo %[1]s$(openssl rand -base64 32)", secretPrefix)
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, err
		}
		h.signers = append(h.signers, signer)
	}
	return h, nil
}

// Post sends data, which is JSON. The id must be the same on every attempt.
func (h *Hook) Post(ctx context.Context, id, eventType string, data []byte) error {
	now := time.Now()
	head := fmt.Appendf(nil, `{"type":%q,"timestamp":"%s","data":`, eventType, appendTime(nil, now))
	body := slices.Concat(head, data, []byte("}"))
	stamp := strconv.FormatInt(now.Unix(), 10)
	var signatures []string
	for _, signer := range h.signers {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	return h.endpoint.send(ctx, map[string]string{
		"webhook-id": id, "webhook-timestamp": stamp, "webhook-signature": strings.Join(signatures, " "),
	}, body, answer.ok)
}

// contentID gives equal content an equal id, so that a retry keeps it.
func contentID(content []byte) string {
	sum := sha256.Sum256(content)
	return "msg_" + hex.EncodeToString(sum[:16])
}

func newWebhookStream(c Config) (*Stream, error) {
	h, err := NewHook(c)
	if err != nil {
		return nil, err
	}
	return &Stream{service: h, maxItems: 1000, maxBytes: webhookBatchBytes}, nil
}

func (*Hook) frame(b []byte, it *Item) []byte { return append(it.appendJSON(b, math.MaxInt), ',') }

func (h *Hook) send(ctx context.Context, batch []byte) error {
	return h.Post(ctx, contentID(batch), "countersign.ledger", jsonArray(batch))
}

// Notify posts every notice, for the receiver to route.
func (h *Hook) Notify(ctx context.Context, m Message) error {
	for notices := range slices.Chunk(m.Notices, noticesPerPost) {
		data, err := json.Marshal(struct {
			Summary string   `json:"summary"`
			Notices []Notice `json:"notices"`
		}{Message{Notices: notices}.subject(), notices})
		if err != nil {
			return fmt.Errorf("encode notices: %w", err)
		}
		if err := h.Post(ctx, contentID(data), "countersign.notification", data); err != nil {
			return err
		}
	}
	return nil
}
