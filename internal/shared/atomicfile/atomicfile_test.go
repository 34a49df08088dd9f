package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteReplacesTheFileInsteadOfOverwritingIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	if err := Write(path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	if content, err := io.ReadAll(reader); string(content) != "old" {
		t.Errorf("an earlier reader got %q, %v", content, err)
	}
	if content, err := os.ReadFile(path); string(content) != "new" {
		t.Errorf("a later reader got %q, %v", content, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestAFailedWriteLeavesNoTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "folder")
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, []byte("new")); err == nil {
		t.Error("a file replaced a folder")
	}
	if entries, err := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}
