package aws

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"holdfast/backend/failover/driver"
)

const (
	// slowestSignIn bounds the fetching of credentials, which outlives the call that began it and serves the next.
	slowestSignIn = 15 * time.Second
	// renewBefore is how long before their end credentials are fetched again.
	renewBefore = 2 * time.Minute
)

// providers keeps temporary credentials between calls. It is keyed by a digest, as the settings hold a secret.
var providers sync.Map

func open(settings driver.Settings) (driver.Driver, error) {
	if settings.Auth["external_id"] != "" && settings.Auth["role_arn"] == "" {
		return nil, errors.New("external_id has no use without role_arn")
	}
	key := aws.Credentials{
		AccessKeyID:     settings.Secrets["access_key_id"].Reveal(),
		SecretAccessKey: settings.Secrets["secret_access_key"].Reveal(),
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q",
		settings.Connection, settings.AuthMethod, settings.Auth, key.AccessKeyID, key.SecretAccessKey))
	provider, has := providers.Load(digest)
	if !has {
		provider, _ = providers.LoadOrStore(digest, providerFor(settings, key))
	}
	return account{settings, provider.(aws.CredentialsProvider)}, nil
}

func providerFor(settings driver.Settings, key aws.Credentials) aws.CredentialsProvider {
	own := account{settings, cached(func(context.Context) (aws.Credentials, error) { return key, nil })}
	if settings.AuthMethod == instanceRoleMethod.Name {
		own.credentials = cached(instanceRole)
	}
	if settings.Auth["role_arn"] == "" {
		return own.credentials
	}
	return cached(own.assumeRole)
}

func cached(fetch func(context.Context) (aws.Credentials, error)) aws.CredentialsProvider {
	bounded := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := context.WithTimeout(ctx, slowestSignIn)
		defer cancel()
		return fetch(ctx)
	})
	return aws.NewCredentialsCache(bounded, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
}

// instanceRole asks the metadata service of the node's own instance. The SDK's variables can move or forbid that.
func instanceRole(ctx context.Context) (aws.Credentials, error) {
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // no proxy may see the credentials
	service := imds.New(imds.Options{HTTPClient: direct, EnableFallback: aws.FalseTernary})
	credentials, err := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = service }).Retrieve(ctx)
	if err != nil {
		return credentials, driver.Denied("this node gets no role from the instance metadata service: %v", err)
	}
	return credentials, nil
}

func (a account) assumeRole(ctx context.Context) (aws.Credentials, error) {
	values := url.Values{"RoleArn": {a.settings.Auth["role_arn"]}, "RoleSessionName": {"holdfast"}}
	if id := a.settings.Auth["external_id"]; id != "" {
		values.Set("ExternalId", id)
	}
	var answer struct {
		Granted struct {
			ID      string    `xml:"AccessKeyId"`
			Secret  string    `xml:"SecretAccessKey"`
			Token   string    `xml:"SessionToken"`
			Expires time.Time `xml:"Expiration"`
		} `xml:"AssumeRoleResult>Credentials"`
	}
	err := a.query(ctx, "sts", "2011-06-15", "AssumeRole", values, &answer)
	if isForbidden(err) {
		err = driver.Denied("%v", err)
	}
	granted := answer.Granted
	return aws.Credentials{
		AccessKeyID: granted.ID, SecretAccessKey: granted.Secret, SessionToken: granted.Token,
		CanExpire: true, Expires: granted.Expires,
	}, err
}

// withoutCredentials is the error of a call that was never sent. The cache has wrapped the cause in words of its own.
func withoutCredentials(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return driver.Unreachable("the source of its credentials", ctx.Err())
	}
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}
