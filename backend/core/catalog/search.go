package catalog

import (
	"context"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// MostMatches bounds what each domain finds.
const MostMatches = 50

// Finder searches one domain.
type Finder func(ctx context.Context, text string) ([]*Match, error)

// NameFinder finds objects of some kinds by name. It lists them all, so it is for kinds that have few.
func NameFinder(kinds ...Kind) Finder {
	return func(ctx context.Context, text string) (matches []*Match, err error) {
		for _, kind := range kinds {
			items, err := kind.List(ctx, "", "")
			if err != nil {
				return nil, err
			}
			for _, item := range items {
				if len(matches) < MostMatches && strings.Contains(strings.ToLower(item.Name), strings.ToLower(text)) {
					matches = append(matches, &Match{Ref: Ref{Kind: kind.Name, Namespace: item.Namespace, Name: item.Name}})
				}
			}
		}
		return matches, nil
	}
}

// Search finds the objects of every namespace that have an address, a MAC or a name, or a part of one.
func (c *Catalog) Search(ctx context.Context, text string) ([]*Match, error) {
	if err := identity.Require(ctx, identity.Viewer, "search"); err != nil {
		return nil, err
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, fault.New(fault.InvalidArgument, "give an address, a MAC or a name to look for, or a part of one")
	}
	matches := []*Match{}
	for _, find := range c.finders {
		found, err := find(ctx, text)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return matches, nil
}
