package ledger

import (
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	tileHeight = 8
	// TileWidth is the number of hashes in a full tile.
	TileWidth = 1 << tileHeight
	// HashSize is the length of one of them.
	HashSize = tlog.HashSize
)

// ErrAltered means that what is stored no longer adds up to what was signed.
var ErrAltered = errors.New("the stored ledger does not match its signed checkpoint: run `baton ledger verify`")

// Tile is a run of the Merkle tree's hashes. Only every eighth level is stored,
// and level 0 holds the entries' own.
type Tile struct {
	Level  int
	Number int64
	Hashes []byte
}

// Tree is the Merkle tree of RFC 6962 over the log's entries.
type Tree struct {
	// stored is the size that the tiles hold. fresh are the hashes added since.
	stored, size int64
	fresh        []tlog.Hash
	read         func(level int, number int64) ([]byte, error)
	tiles        map[[2]int64][]byte
}

// OpenTree returns the tree that c describes, whose tiles read finds. The zero
// checkpoint is an empty log's.
func OpenTree(c Checkpoint, read func(level int, number int64) ([]byte, error)) (*Tree, error) {
	t := &Tree{stored: c.Size, size: c.Size, read: read, tiles: map[[2]int64][]byte{}}
	// The hashes that make the root are the only ones that Append builds on.
	root, err := tlog.TreeHash(c.Size, t)
	if err == nil && c.Size > 0 && root != c.root {
		err = ErrAltered
	}
	return t, err
}

// ReadHashes implements [tlog.HashReader].
func (t *Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes, firstFresh := make([]tlog.Hash, len(indexes)), tlog.StoredHashCount(t.stored)
	for i, index := range indexes {
		if index >= firstFresh {
			hashes[i] = t.fresh[index-firstFresh]
			continue
		}
		tile := tlog.TileForIndex(tileHeight, index)
		key := [2]int64{int64(tile.L), tile.N}
		var err error
		if t.tiles[key] == nil {
			if t.tiles[key], err = t.read(tile.L, tile.N); err != nil {
				return nil, err
			}
		}
		if hashes[i], err = tlog.HashFromTile(tile, t.tiles[key], index); err != nil {
			return nil, ErrAltered
		}
	}
	return hashes, nil
}

// Append adds the record that comes next.
func (t *Tree) Append(r Record) error {
	if r.Position != t.size+1 {
		return ErrAltered
	}
	hashes, err := tlog.StoredHashes(t.size, r.Entry, t)
	t.fresh, t.size = append(t.fresh, hashes...), t.size+1
	return err
}

// Tiles returns those that Append has changed.
func (t *Tree) Tiles() ([]Tile, error) {
	var tiles []Tile
	for _, tile := range tlog.NewTiles(tileHeight, t.stored, t.size) {
		hashes, err := tlog.ReadTileData(tile, t)
		if err != nil {
			return nil, err
		}
		tiles = append(tiles, Tile{tile.L, tile.N, hashes})
	}
	return tiles, nil
}

// Proof shows that some entries are in the log, without showing any other.
type Proof struct {
	Task       string      `json:"task"`
	Checkpoint Checkpoint  `json:"checkpoint"`
	Entries    []Inclusion `json:"entries"`
}

// Inclusion is an entry with the hashes that lead from it to the root.
type Inclusion struct {
	Position int64           `json:"position"`
	Entry    json.RawMessage `json:"entry"`
	Path     [][]byte        `json:"path"`
}

// Prove returns r's place in the tree.
func (t *Tree) Prove(r Record) (Inclusion, error) {
	path, err := tlog.ProveRecord(t.size, r.Position-1, t)
	in := Inclusion{Position: r.Position, Entry: r.Entry, Path: make([][]byte, len(path))}
	for i := range path {
		in.Path[i] = path[i][:]
	}
	return in, err
}

// Check returns why p does not show that one of the keys signed its entries, or nil.
func (keys Keys) Check(p Proof) error {
	c, err := ParseCheckpoint(p.Checkpoint.Note)
	switch {
	case err != nil || !keys.Signed(c):
		return errors.New("the proof's checkpoint is not signed by that key")
	case len(p.Entries) == 0:
		return errors.New("the proof holds no entries")
	}
	for _, in := range p.Entries {
		path := make(tlog.RecordProof, len(in.Path))
		for i, hash := range in.Path {
			copy(path[i][:], hash)
		}
		// Marshal takes out the indentation that a tool may have added.
		body, err := json.Marshal(in.Entry)
		if err != nil || tlog.CheckRecord(path, c.Size, c.root, in.Position-1, tlog.RecordHash(body)) != nil {
			return fmt.Errorf("the entry at position %d is not the one that was signed", in.Position)
		}
		if e, err := (Record{Entry: body}).entry(); err != nil || e.Task != p.Task {
			return fmt.Errorf("the entry at position %d is not about task %.80s", in.Position, p.Task)
		}
	}
	return nil
}
