package store

import (
	"context"
	"database/sql"
)

// statements keeps the writer's SQL compiled from one entry to the next. There are a few for each table.
// Only Apply uses it.
type statements struct {
	pool     *sql.DB
	compiled map[string]*sql.Stmt
	// missed waits for the transaction to end, which has the pool's one connection.
	missed []string
}

// in returns a statement that lives as long as a transaction.
func (s *statements) in(ctx context.Context, tx *sql.Tx, query string) (*sql.Stmt, error) {
	if statement := s.compiled[query]; statement != nil {
		return tx.StmtContext(ctx, statement), nil
	}
	s.missed = append(s.missed, query)
	return tx.PrepareContext(ctx, query)
}

func (s *statements) compileMissed(ctx context.Context) {
	for _, query := range s.missed {
		if statement, err := s.pool.PrepareContext(ctx, query); err == nil { // else the next entry compiles it itself
			s.compiled[query] = statement
		}
	}
	s.missed = nil
}
