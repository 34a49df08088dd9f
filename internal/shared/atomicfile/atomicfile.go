// Package atomicfile replaces a file in one step, so that a crash or a full disk
// leaves either the old content or the new.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and waits until it is on disk. The new file has mode
// 0600, which Windows ignores. Of two concurrent writes, one wins whole.
func Write(path string, content []byte) error {
	return write(path, content, func(string) error { return nil })
}

// WriteSecret is [Write] for a file that other users must not read, on Windows too.
func WriteSecret(path string, content []byte) error {
	return write(path, content, keepOthersOut)
}

// write calls prepare on the new file while it is still empty.
func write(path string, content []byte, prepare func(path string) error) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	err = prepare(temp.Name())
	if err == nil {
		_, err = temp.Write(content)
	}
	err = errors.Join(err, temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	// Syncing the folder makes the rename durable. Windows cannot do that, and need not.
	if folder, err := os.Open(dir); err == nil { //nolint:gosec // the caller's own folder
		_ = folder.Sync()
		return folder.Close()
	}
	return nil
}
