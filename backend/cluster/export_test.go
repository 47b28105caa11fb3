package cluster

// ForgetLog makes the next snapshot trim the whole log.
func (c *Cluster) ForgetLog() error {
	settings := c.raft.ReloadableConfig()
	settings.TrailingLogs = 0
	if err := c.raft.ReloadConfig(settings); err != nil {
		return err
	}
	return c.Snapshot()
}
