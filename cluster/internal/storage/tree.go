package storage

import (
	"encoding/binary"
	"fmt"
	"io"
)

// The layout of a page of bbolt, in the machine's byte order: a header, and then one
// element for each child or key.
const (
	pageHeaderBytes = 16
	pageFlagsAt     = 8
	pageCountAt     = 10
	branchPage      = 1
	leafPage        = 2

	elementBytes  = 16
	branchChildAt = 8
	leafKeyAt     = 4 // the key's distance from the element; the value follows the key
	leafKeySizeAt = 8

	// A bucket is the id of its root page, and a counter. If the id is 0, the page follows.
	bucketBytes = 16
)

// A treeCheck makes sure that every path down the file's tree ends in a leaf. bbolt would
// follow a cycle until it ran out of memory.
type treeCheck struct {
	file     io.ReaderAt
	pageSize uint64
	seen     map[uint64]bool
}

// read returns the page header, element or bucket at offset.
func (c *treeCheck) read(offset uint64) ([]byte, error) {
	data := make([]byte, max(pageHeaderBytes, elementBytes, bucketBytes))
	_, err := c.file.ReadAt(data, int64(offset)) //nolint:gosec // a negative offset is an error
	return data, err
}

// page checks a page and all below it. The leaves of the top tree hold buckets.
func (c *treeCheck) page(id uint64, top bool) error {
	if c.seen[id] {
		return fmt.Errorf("page %d is reached twice", id)
	}
	c.seen[id] = true
	header, err := c.read(id * c.pageSize)
	if err != nil {
		return fmt.Errorf("page %d: %w", id, err)
	}
	flags := binary.NativeEndian.Uint16(header[pageFlagsAt:])
	count := uint64(binary.NativeEndian.Uint16(header[pageCountAt:]))
	if count == 0 || (flags != branchPage && flags != leafPage) {
		return fmt.Errorf("page %d is empty, or no part of a tree", id)
	}
	if flags == leafPage && !top {
		return nil
	}
	for i := range count {
		offset := id*c.pageSize + pageHeaderBytes + i*elementBytes
		element, err := c.read(offset)
		if err != nil {
			return fmt.Errorf("page %d: %w", id, err)
		}
		if flags == branchPage {
			err = c.page(binary.NativeEndian.Uint64(element[branchChildAt:]), top)
		} else {
			key := offset + uint64(binary.NativeEndian.Uint32(element[leafKeyAt:]))
			err = c.bucket(key + uint64(binary.NativeEndian.Uint32(element[leafKeySizeAt:])))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *treeCheck) bucket(offset uint64) error {
	bucket, err := c.read(offset)
	if err != nil {
		return fmt.Errorf("a bucket: %w", err)
	}
	if root := binary.NativeEndian.Uint64(bucket); root != 0 {
		return c.page(root, false)
	}
	header, err := c.read(offset + bucketBytes)
	if err != nil || binary.NativeEndian.Uint16(header[pageFlagsAt:]) != leafPage {
		return fmt.Errorf("the bucket at byte %d has no leaf", offset)
	}
	return nil
}
