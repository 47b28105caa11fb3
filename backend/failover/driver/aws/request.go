package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

// account is the driver.
type account struct {
	settings    driver.Settings
	credentials aws.CredentialsProvider
}

// endpointOf returns a service's URL, and the region that its requests are signed for.
func (a account) endpointOf(service string) (endpoint, region string) {
	region = a.settings.Connection["region"]
	domain, global, globalRegion := "amazonaws.com", "route53.amazonaws.com", "us-east-1"
	switch {
	case strings.HasPrefix(region, "cn-"):
		domain, global, globalRegion = "amazonaws.com.cn", "route53.amazonaws.com.cn", "cn-northwest-1"
	case strings.HasPrefix(region, "us-gov-"):
		global, globalRegion = "route53.us-gov.amazonaws.com", "us-gov-west-1"
	}
	host := service + "." + region + "." + domain
	if service == "route53" {
		host, region = global, globalRegion
	}
	return cmp.Or(a.settings.Connection["endpoint"], "https://"+host), region
}

type request struct {
	service, method, path string
	contentType, body     string
}

// refusal is an error that AWS has answered with.
type refusal struct {
	service, code, message string
}

func (r refusal) Error() string {
	return fmt.Sprintf("%s answered %s: %s", r.service, r.code, r.message)
}

func hasCode(err error, codes ...string) bool {
	refused, is := errors.AsType[refusal](err)
	return is && slices.Contains(codes, refused.code)
}

// isForbidden is true if the credentials are good, and their policy does not allow the call.
func isForbidden(err error) bool { return hasCode(err, "UnauthorizedOperation", "AccessDenied") }

var (
	badCredentials = []string{
		"AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "ExpiredToken",
	}
	notNow = []string{"RequestLimitExceeded", "Throttling", "PriorRequestNotComplete"}
)

// send makes a request, and asks again while AWS says to slow down. It reads the answer's XML unless into is nil.
func (a account) send(ctx context.Context, r request, into any) error {
	for pause := 200 * time.Millisecond; ; pause *= 2 {
		err := a.sendOnce(ctx, r, into)
		if !hasCode(err, notNow...) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (a account) sendOnce(ctx context.Context, r request, into any) error {
	endpoint, region := a.endpointOf(r.service)
	client, err := web.New(endpoint, a.settings)
	if err != nil {
		return err
	}
	credentials, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return withoutCredentials(ctx, err)
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(r.body)))
	client.Sign = func(outgoing *http.Request) error {
		return v4.NewSigner().SignHTTP(ctx, credentials, outgoing, digest, r.service, region, time.Now())
	}
	reply, err := client.With("Content-Type", r.contentType).Send(ctx, r.method, r.path, []byte(r.body))
	switch {
	case err != nil:
		return err
	case reply.Status != http.StatusOK:
		return failureOf(r.service, reply)
	case into == nil:
		into = &struct{}{}
	}
	if xml.Unmarshal(reply.Body, into) != nil {
		return fmt.Errorf("%s does not answer as AWS does; check the endpoint", endpoint)
	}
	return nil
}

func failureOf(service string, reply *web.Reply) error {
	type entry struct{ Code, Message string }
	var body struct {
		XMLName xml.Name
		// EC2 has the first form, and the others the second. Route 53 has the third for a change that it refuses.
		Listed   entry    `xml:"Errors>Error"`
		Single   entry    `xml:"Error"`
		Messages []string `xml:"Messages>Message"`
	}
	_ = xml.Unmarshal(reply.Body, &body) // whatever fits
	found := cmp.Or(body.Listed, body.Single)
	if len(body.Messages) > 0 {
		found = entry{body.XMLName.Local, strings.Join(body.Messages, "; ")}
	}
	// What follows is long, and only AWS can decode it.
	message, _, _ := strings.Cut(found.Message, " Encoded authorization failure message")
	refused := refusal{service, found.Code, message}
	switch {
	case found.Code == "":
		return reply.Failure()
	case slices.Contains(badCredentials, found.Code): // the message may repeat the request, with its session token
		return driver.Denied("%s answered %s", service, found.Code)
	case reply.Status >= http.StatusInternalServerError:
		return fmt.Errorf("%w: %w", driver.ErrUnanswered, refused)
	}
	return refused
}

// query calls a service that speaks the Query protocol.
func (a account) query(ctx context.Context, service, version, action string, values url.Values, into any) error {
	form := url.Values{"Action": {action}, "Version": {version}}
	maps.Copy(form, values)
	return a.send(ctx, request{
		service: service, method: http.MethodPost, path: "/",
		contentType: "application/x-www-form-urlencoded", body: form.Encode(),
	}, into)
}

func (a account) callEC2(ctx context.Context, action string, values url.Values, into any) error {
	return a.query(ctx, "ec2", "2016-11-15", action, values, into)
}

// wouldAllow says why the policy forbids an action, or returns nil. An endpoint that only imitates EC2 may ignore
// DryRun and act. So it must first honour that in a call that could do no harm.
func (a account) wouldAllow(ctx context.Context, harmless, action string, values url.Values) error {
	dry := url.Values{"DryRun": {"true"}}
	if !hasCode(a.callEC2(ctx, harmless, dry, nil), "DryRunOperation") {
		return nil
	}
	maps.Copy(dry, values)
	if err := a.callEC2(ctx, action, dry, nil); isForbidden(err) {
		return fmt.Errorf("its policy must allow ec2:%s: %w", action, err)
	}
	return nil
}
