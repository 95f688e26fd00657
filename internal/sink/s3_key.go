package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Key is how a schedule signs in to its bucket: with an access key, or as the server itself.
type S3Key struct {
	ServerRole   bool   `json:"server_role,omitzero"`
	AccessKeyID  string `json:"access_key_id"`
	SecretKey    string `json:"-"`
	SessionToken string `json:"-"`
}

func (k *S3Key) check() error {
	switch {
	case k.ServerRole && k.AccessKeyID+k.SecretKey+k.SessionToken != "":
		return badField("access_key_id", "Leave the access key empty to use the server's own role.")
	case k.ServerRole:
	case k.AccessKeyID == "":
		return badField("access_key_id", "Give the id of the access key.")
	case k.SecretKey == "" || strings.Contains(k.SecretKey, "\n"):
		return badField("secret_key", "Give the secret of the access key.")
	}
	return nil
}

// Secret returns the parts of the key that must be stored encrypted.
func (k *S3Key) Secret() []byte { return []byte(k.SecretKey + "\n" + k.SessionToken) }

// SetSecret takes back what Secret returned, or a secret key alone.
func (k *S3Key) SetSecret(secret []byte) {
	k.SecretKey, k.SessionToken, _ = strings.Cut(string(secret), "\n")
}

// credentials looks for the server's own where AWS's tools do.
func (k *S3Key) credentials(ctx context.Context) (*credentials.Credentials, error) {
	if !k.ServerRole {
		return credentials.NewStaticV4(k.AccessKeyID, k.SecretKey, k.SessionToken), nil
	}
	// Not the guarded dialer: a role comes from a metadata service, whose address only the server's operator can set.
	asking := &credentials.CredContext{Context: ctx, Client: &http.Client{Timeout: answerTimeout}}
	role := &credentials.IAM{Endpoint: strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/"), Client: asking.Client}
	var err error
	for _, provider := range []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, role} {
		var found credentials.Value
		source := credentials.New(provider)
		if found, err = source.GetWithContext(asking); err == nil && found.SecretAccessKey != "" {
			return source, nil
		}
	}
	return nil, fmt.Errorf("the server has no AWS credentials in its environment or in ~/.aws, and no role: %w", FailureOf(cmp.Or(err, errNoRoleKey)))
}

var errNoRoleKey = errors.New("the answer holds no key")
