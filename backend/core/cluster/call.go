package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
)

// Calls between nodes are JSON over HTTP. Nodes of different versions make them,
// so a method may gain fields and never lose one.

// ErrNoAnswer marks a call that the other node may have got, and may still act on.
// Any other error means that it has not, or is done.
var ErrNoAnswer = errors.New("no answer")

type handler func(ctx context.Context, from peer, question []byte) (any, error)

// Handle sets what answers a method. It runs as identity.System, for any member.
func Handle[Question, Answer any](
	c *Cluster, method string, serve func(ctx context.Context, from string, question Question) (Answer, error),
) {
	handle(c, method, func(ctx context.Context, from peer, question Question) (none Answer, err error) {
		if from.name != c.Name() && !c.isMember(ctx, from) {
			return none, fault.New(fault.Unavailable, "node %s does not know node %s as a member", c.Name(), from.name)
		}
		return serve(ctx, from.name, question)
	})
}

func handle[Question, Answer any](
	c *Cluster, method string, serve func(context.Context, peer, Question) (Answer, error),
) {
	c.handlers.Store(method, handler(func(ctx context.Context, from peer, body []byte) (any, error) {
		var question Question
		if json.Unmarshal(body, &question) != nil {
			return nil, fault.New(fault.InvalidArgument, "node %s cannot read the call %s", c.Name(), method)
		}
		return serve(identity.With(ctx, identity.System), from, question)
	}))
}

func (c *Cluster) isMember(ctx context.Context, p peer) bool {
	known := c.member(ctx, p.name)
	return known != nil && known.Joined == p.joined
}

type reply struct {
	Answer json.RawMessage `json:"answer,omitempty"`
	Error  *fault.Error    `json:"error,omitempty"`
}

func (c *Cluster) dispatch(ctx context.Context, from peer, method string, question []byte) reply {
	serve, known := c.handlers.Load(method)
	if !known {
		return reply{
			Error: fault.New(fault.Unavailable,
				"node %s does not answer %s calls; it is starting, or is of an older version", c.Name(), method),
		}
	}
	answer, err := serve.(handler)(ctx, from, question)
	content, errJSON := json.Marshal(answer)
	err = errors.Join(err, errJSON)
	if err == nil {
		return reply{Answer: content}
	}
	if fault.Is(err, fault.Internal) && ctx.Err() == nil {
		c.logger.Error("a peer's call failed", "method", method, "error", err)
	}
	return reply{Error: fault.Public(err)}
}

func (c *Cluster) answer(w http.ResponseWriter, r *http.Request) {
	from := peerOf(r.TLS)
	method := strings.TrimPrefix(r.URL.Path, "/")
	limit := int64(1 << 30)
	if from.name == "" {
		limit = 4 << 10
		if method != joinMethod {
			http.Error(w, "this takes a certificate of the cluster's", http.StatusUnauthorized)
			return
		}
	}
	if question, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit)); err == nil {
		_ = json.NewEncoder(w).Encode(c.dispatch(r.Context(), from, method, question)) // the caller may have gone
	}
}

// Ask calls a method on a node, which may be this one.
func Ask[Answer any](ctx context.Context, c *Cluster, node, method string, question any) (answer Answer, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	var got reply
	switch {
	case node == c.Name():
		got = c.dispatch(ctx, peer{name: node, joined: c.membership.Joined}, method, body)
	case c.port == nil:
		return answer, fault.New(fault.Unavailable, "node %s has no cluster port", c.Name())
	default:
		got, err = post(ctx, c.clientFor(node), "node "+node, "peer", method, body)
		if err != nil {
			return answer, err
		}
	}
	if got.Error != nil {
		return answer, got.Error
	}
	return answer, json.Unmarshal(got.Answer, &answer)
}

// clientFor returns the client that holds this node's connections to one peer.
func (c *Cluster) clientFor(node string) *http.Client {
	client, known := c.port.clients.Load(node)
	if !known {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, node, callProtocol) }
		transport := &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DialTLSContext: dial}
		client, _ = c.port.clients.LoadOrStore(node, &http.Client{Transport: transport})
	}
	return client.(*http.Client)
}

// dropConnections closes the idle connections to a peer whose host may have lost its power. That host would not have
// closed them, and the first call on each would be lost with its outcome in doubt.
func (c *Cluster) dropConnections(node string) {
	if c.port != nil {
		c.clientFor(node).CloseIdleConnections()
	}
}

func post(ctx context.Context, client *http.Client, whom, host, method string, body []byte) (got reply, err error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/"+method, bytes.NewReader(body))
	if err != nil {
		return got, err
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		var content []byte
		content, err = io.ReadAll(response.Body)
		if err == nil {
			err = json.Unmarshal(content, &got)
		}
	}
	switch {
	case err == nil:
		return got, nil
	case connected.Load():
		return got, fmt.Errorf("%w from %s", ErrNoAnswer, whom)
	}
	return got, unreachable{fault.New(fault.Unavailable, "cannot reach %s", whom), errors.Unwrap(err)}
}

// unreachable keeps its cause out of its text, which names ports and so would never read the same twice.
type unreachable struct{ public, cause error }

func (u unreachable) Error() string { return u.public.Error() }
func (u unreachable) Unwrap() error { return u.public }

// wasRefused reports whether a call failed because the node's host says that nothing listens.
func wasRefused(err error) bool {
	failure, is := errors.AsType[unreachable](err)
	return is && errors.Is(failure.cause, syscall.ECONNREFUSED)
}

// serve begins to answer peers, and to watch them.
func (c *Cluster) serve() {
	Handle(c, "commit", func(ctx context.Context, _ string, entry []byte) (outcome, error) {
		return c.commitAsLeader(ctx, entry)
	})
	Handle(c, "applied", func(ctx context.Context, _ string, _ any) (uint64, error) {
		_, err := c.ConfirmLeader(ctx)
		return c.store.Applied(), err
	})
	handle(c, "ping", c.answerPing)
	Handle(c, "snapshot", c.sendSnapshot)
	Handle(c, "clock", func(context.Context, string, any) (time.Time, error) { return time.Now(), nil })
	handle(c, joinMethod, c.admit)
	c.serveComparisons()
	c.serveKeys()
	c.tasks.Go(c.watch)
	if c.port != nil {
		context.AfterFunc(c.life, c.store.Watch(c.cutUntrusted, store.KeysTable))
		c.tasks.Go(c.accept)
		c.tasks.Go(func() { _ = c.port.server.Serve(c.port.calls) }) // it ends when the port is closed
	}
}

// forwarded is a user's request, on its way to the one node that can serve it.
type forwarded[Question any] struct {
	As       identity.Identity `json:"As"`
	Question Question          `json:"Question"`
}

// HandleForwarded is Handle for a method that runs as the user who asked.
func HandleForwarded[Question, Answer any](
	c *Cluster, method string, serve func(context.Context, Question) (Answer, error),
) {
	Handle(c, method, func(ctx context.Context, _ string, asked forwarded[Question]) (Answer, error) {
		return serve(identity.With(ctx, asked.As), asked.Question)
	})
}

// Forward has a node, which may be this one, serve the caller's request. Its errors are fit for users.
func Forward[Answer any](
	ctx context.Context, c *Cluster, node, method string, question any,
) (answer Answer, err error) {
	if known := c.member(ctx, node); known == nil {
		return answer, fault.New(fault.NotFound, "there is no node %q; holdfast get nodes lists them", node)
	}
	answer, err = Ask[Answer](ctx, c, node, method, forwarded[any]{identity.From(ctx), question})
	if errors.Is(err, ErrNoAnswer) {
		err = fault.New(fault.OutcomeUnknown, "node %s was asked, and did not answer", node)
	}
	return answer, err
}
