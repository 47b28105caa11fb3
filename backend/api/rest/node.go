package rest

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

func (s *server) addNode(a routes) {
	handle(a, operation("doctor", "GET /doctor", "Check the node that answers, and say what to do about each finding"),
		func(ctx context.Context, _ *struct{}) (*wire.Checkup, error) { return s.Monitor.Doctor(ctx) })
	handleStream(a, operation("backup", "POST /backup", "Take an encrypted backup of the node that answers"),
		func(ctx context.Context, in *with[wire.BackupTerms]) (download, func(io.Writer) error, error) {
			whole, err := s.Backups.Take(ctx, in.Body)
			return download{"application/octet-stream", "holdfast.backup"}, func(w io.Writer) error {
				defer whole.Close()
				_, err := io.Copy(w, whole)
				return err
			}, err
		})
}

// metrics serves what it can gather, even if a part fails: that is when the rest is needed.
func (s *server) metrics() gin.HandlerFunc {
	own := prometheus.NewRegistry()
	own.MustRegister(s.Monitor)
	return gin.WrapH(promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, own},
		promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
}

var requests = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "holdfast_http_request_duration_seconds",
	Help:    "How long requests took, by route and status code.",
	Buckets: []float64{.005, .025, .1, .5, 2.5, 10},
}, []string{"route", "code"})

// measure names a request by its route, and never by its path, which holds users' text.
func (s *server) measure(c *gin.Context) {
	start := time.Now()
	c.Next()
	route := "other"
	took := time.Since(start)
	if c.FullPath() != "" {
		route = c.Request.Method + " " + c.FullPath()
	}
	requests.WithLabelValues(route, strconv.Itoa(c.Writer.Status())).Observe(took.Seconds())
	who := identity.From(c.Request.Context())
	s.Logger.Debug("request", "route", route, "code", c.Writer.Status(), "seconds", took.Seconds(), "actor", who.Name,
		"address", who.Address)
}

func (s *server) addCluster(a routes) {
	handle(a, operation("cluster-status", "GET /cluster", "Read the cluster as this node sees it"),
		func(ctx context.Context, _ *struct{}) (*wire.ClusterStatus, error) { return s.Cluster.Status(ctx) })
	handle(a, operation("invite-node", "POST /cluster/invites", "Make an invite, with which one node can join"),
		func(ctx context.Context, in *with[*wire.InviteTerms]) (*wire.Invite, error) {
			return s.Cluster.Invite(ctx, cmp.Or(time.Duration(orZero(in.Body).ExpiresInSeconds)*time.Second, time.Hour))
		})
	handle(a, operation("remove-node", "DELETE /cluster/nodes/{name}", "Take a node out of the cluster for good"),
		func(ctx context.Context, in *byName) (wire.Removal, error) {
			return wire.Removal{Removed: in.Name, Next: cluster.AfterRemoval}, s.Cluster.Remove(ctx, in.Name)
		})
	handle(a, operation("rotate-cluster-key", "POST /cluster/rotate-key", "Change the cluster key, and end all sign-ins"),
		func(ctx context.Context, _ *struct{}) (wire.KeyRotation, error) { return s.Cluster.RotateKey(ctx) })
}

// refuseIfFailed keeps a node that is stopping from serving a state that may be wrong.
func (s *server) refuseIfFailed(c *gin.Context) {
	if s.Store.Err() != nil {
		s.fail(c, fault.New(fault.Unavailable, "this node cannot trust its state, and is stopping; ask another"))
	}
}

// markStale says why a node's answer may lack the latest writes.
func (s *server) markStale(c *gin.Context) {
	if !s.Cluster.HasQuorum() {
		c.Header("Holdfast-Stale", s.Cluster.Trouble())
	}
}
