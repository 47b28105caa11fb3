package view

import (
	"context"
	"hash/maphash"
	"slices"
	"sort"
	"sync"

	"holdfast/backend/core/store"
)

const blockSize = 128

// block is a run of a mirror's items, with a summary that lets most questions pass over it.
type block[T, Summary any] struct {
	items   []T
	summary Summary
}

// blockList cuts a mirror into blocks, and after a change sums up only those that differ.
type blockList[T interface {
	comparable
	store.Keyed
}, Summary any] struct {
	mirror *store.Mirror[T]
	sumUp  func([]T) Summary

	mu     sync.Mutex
	items  []T
	blocks []block[T, Summary]
}

// get returns blocks that callers must not alter. None is empty.
func (l *blockList[T, Summary]) get(ctx context.Context) ([]block[T, Summary], error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items, err := l.mirror.Get(ctx)
	if err != nil {
		return nil, err
	}
	isSame := len(items) == len(l.items) && (len(items) == 0 || &items[0] == &l.items[0])
	if !isSame {
		l.items, l.blocks = items, l.recut(items)
	}
	return l.blocks, nil
}

func (l *blockList[T, Summary]) recut(rest []T) (blocks []block[T, Summary]) {
	add := func(items []T) {
		for len(items) > 0 {
			size := len(items)
			if size > 2*blockSize {
				size = blockSize
			}
			blocks = append(blocks, block[T, Summary]{items[:size], l.sumUp(items[:size])})
			items = items[size:]
		}
	}
	for i, old := range l.blocks {
		end := len(rest)
		if i+1 < len(l.blocks) {
			next := l.blocks[i+1].items[0]
			end = len(old.items)
			if end >= len(rest) || rest[end] != next {
				end = sort.Search(len(rest), func(at int) bool { return rest[at].Key() >= next.Key() })
			}
		}
		if slices.Equal(old.items, rest[:end]) {
			blocks = append(blocks, block[T, Summary]{rest[:end], old.summary})
		} else {
			add(rest[:end])
		}
		rest = rest[end:]
	}
	add(rest)
	return blocks
}

// bloom is a Bloom filter: a set that may claim a member which it lacks, and never denies one that it has.
type bloom [256]uint64

// feature is a member of a bloom, as its hash.
type feature uint64

var featureSeed = maphash.MakeSeed()

func featureOf(key, value string) feature {
	return feature(maphash.Comparable(featureSeed, [2]string{key, value}))
}

// Each feature sets two bits of one word.
func (f feature) bits() (word uint8, mask uint64) { return uint8(f), 1<<(f>>8&63) | 1<<(f>>16&63) }

func (b *bloom) add(features ...feature) {
	for _, f := range features {
		word, mask := f.bits()
		b[word] |= mask
	}
}

func (b *bloom) mayHave(features ...feature) bool {
	for _, f := range features {
		if word, mask := f.bits(); b[word]&mask != mask {
			return false
		}
	}
	return true
}
