package wire

import "time"

// AuditQuery selects the records of an export. Its empty fields select all.
type AuditQuery struct {
	Format  string    `query:"format" enum:"jsonl,csv" default:"jsonl"`
	Actor   string    `query:"actor"`
	Action  string    `query:"action"`
	Object  string    `query:"object" doc:"A kind and a name, such as Subnet default/lcm."`
	Outcome string    `query:"outcome" enum:"done,refused"`
	Text    string    `query:"text" doc:"Part of the actor, address, action, object or detail."`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
}

// AuditVerdict is what a check of the chain found.
type AuditVerdict struct {
	Intact bool `json:"intact"`
	// Filtered says that an export leaves records out on purpose. Intact then speaks only of those that it holds.
	Filtered bool `json:"filtered,omitempty"`
	// Problem is the first thing that is wrong.
	Problem string `json:"problem,omitempty"`
	// Records counts those that were found good, which run from First to Head.
	Records int    `json:"records"`
	First   uint64 `json:"first"`
	// Head is the last good record, as SEQ:HASH. Whoever keeps it elsewhere can later prove that nothing before it
	// changed.
	Head string `json:"head"`
}
