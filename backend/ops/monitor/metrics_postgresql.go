package monitor

var (
	postgresRole     = gauge("postgresql_role", "1 for the role that a server is in.", "plan", "site", "role")
	postgresTimeline = gauge("postgresql_timeline", "A server's timeline.", "plan", "site")
	postgresPosition = gauge("postgresql_position_bytes",
		"How far a primary has written, and a standby has received.", "plan", "site")
	postgresStreaming = gauge("postgresql_streaming", "1 while a standby streams.", "plan", "site")
	postgresLagBytes  = gauge("postgresql_lag_bytes", "What a standby has not received, if known.", "plan", "site")
	postgresLagTime   = gauge("postgresql_lag_seconds", "The same in time. Absent if unknown.", "plan", "site")
	postgresSyncState = gauge("postgresql_sync_state", "1 for how the primary treats a standby.", "plan", "site", "state")
	postgresPending   = gauge("postgresql_pending_restart",
		"How many of a server's settings a restart would change.", "plan", "site")
	postgresDiffering = gauge("postgresql_differing_settings", "How many settings differ between the servers.", "plan")
)

func (s scrape) postgresql() error {
	all, err := s.Failover.Databases.Servers.All(s.ctx)
	for _, status := range all {
		s.set(postgresDiffering, float64(len(status.Differences)), status.Plan)
		for _, server := range status.Servers {
			plan, site := status.Plan, server.Site
			s.set(postgresRole, 1, plan, site, server.Role)
			if server.Timeline == 0 {
				continue
			}
			s.set(postgresTimeline, float64(server.Timeline), plan, site)
			s.set(postgresPosition, server.PositionBytes, plan, site)
			s.flag(postgresStreaming, server.Streaming, plan, site)
			s.set(postgresPending, float64(len(server.PendingRestart)), plan, site)
			if server.LagBytes != nil {
				s.set(postgresLagBytes, *server.LagBytes, plan, site)
			}
			if server.LagSeconds != nil {
				s.set(postgresLagTime, *server.LagSeconds, plan, site)
			}
			if server.SyncState != "" {
				s.set(postgresSyncState, 1, plan, site, server.SyncState)
			}
		}
	}
	return err
}
