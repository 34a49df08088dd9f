package deploy

import (
	"debug/elf"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// An image maps each instruction of the Dockerfile to its arguments, in order.
type image map[string][]string

func readImage(t *testing.T) image {
	instructions := image{}
	for line := range strings.Lines(strings.ReplaceAll(read(t, "Dockerfile"), "\\\n", "")) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		instructions[instruction] = append(instructions[instruction], rest)
	}
	return instructions
}

func (i image) last(instruction string) string {
	return i[instruction][len(i[instruction])-1]
}

// words reads the JSON list that ends an instruction.
func (i image) words(t *testing.T, instruction string) (words []string) {
	_, list, _ := strings.Cut(i.last(instruction), "[")
	testkit.Must(t, json.Unmarshal([]byte("["+list), &words))
	return words
}

// container returns the machine that the image gives without any overrides.
func (i image) container(t *testing.T) *machine {
	return &machine{args: i.words(t, "CMD"), env: strings.Fields(strings.Join(i["ENV"], " ")), volume: i.last("VOLUME")}
}

// initialize runs an init command for a folder that the image's user owns. It
// returns the config, and every file by its path in the container.
func initialize(t *testing.T, args ...string) (config string, files map[string]string) {
	image := readImage(t)
	inside := args[1]
	outside := t.TempDir()
	if owned := "--from=build --chown=" + image.last("USER") + " /out/data " + inside; !slices.Contains(image["COPY"], owned) {
		t.Fatalf("init cannot write without COPY %s", owned)
	}
	command := slices.Replace(slices.Clone(args), 1, 2, outside)
	run(t, nil, testkit.Binary(t), command...)
	if len(args) > 2 { // Compose runs it at every "up", so its flags must allow a repeat
		run(t, nil, testkit.Binary(t), command...)
	}
	files = map[string]string{}
	for _, path := range glob(t, outside+"/*") {
		files[inside+"/"+filepath.Base(path)] = strings.ReplaceAll(read(t, path), outside, inside)
	}
	return files[inside+"/shardwarden.yaml"], files
}

// buildContext copies what .dockerignore lets through.
func buildContext(t *testing.T) string {
	patterns, err := ignorefile.ReadAll(strings.NewReader(read(t, "../.dockerignore")))
	testkit.Must(t, err)
	ignored, err := patternmatcher.New(patterns)
	testkit.Must(t, err)
	dir := t.TempDir()
	testkit.Must(t, fs.WalkDir(os.DirFS(".."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		skip, err := ignored.MatchesOrParentMatches(path)
		if skip && entry.IsDir() {
			return fs.SkipDir
		}
		if !skip && entry.Type().IsRegular() {
			write(t, filepath.Join(dir, path), read(t, filepath.Join("..", path)))
		}
		return err
	}))
	return dir
}

func TestDockerfileBuildsAWorkingNode(t *testing.T) {
	t.Parallel()
	image := readImage(t)
	top := t.TempDir()

	wantedGo := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, "../go.mod"))[1]
	if !strings.Contains(image["FROM"][0], " golang:"+wantedGo+" ") {
		t.Errorf("go.mod wants Go %s, but the build is FROM %s", wantedGo, image["FROM"][0])
	}
	user := image.last("USER")
	if !regexp.MustCompile(`^[1-9]\d*:[1-9]\d*$`).MatchString(user) {
		t.Errorf("USER %s must be numbers other than 0: Kubernetes cannot check a name", user)
	}
	if owned := "--from=build --chown=" + user + " /out/data " + image.last("VOLUME"); !slices.Contains(image["COPY"], owned) {
		t.Errorf("the user cannot write to the volume without COPY %s", owned)
	}
	entrypoint := image.words(t, "ENTRYPOINT")
	if len(entrypoint) != 1 || !slices.Contains(image["COPY"], "--from=build /out/shardwarden /usr/local/bin/"+entrypoint[0]) {
		t.Errorf("ENTRYPOINT %q is not the program that was built", entrypoint)
	}

	build := strings.ReplaceAll(image.last("RUN"), " /out/", ` "$TOP"/out/`)
	run(t, []string{"TOP=" + top, "CONTEXT=" + buildContext(t), "TARGETOS=linux", "TARGETARCH=" + runtime.GOARCH, "VERSION=v9.8.7"},
		"sh", "-ec", `cd "$CONTEXT"; `+build)
	program := filepath.Join(top, "out", "shardwarden")
	file, err := elf.Open(program)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, file.Close()) })
	if file.Section(".interp") != nil {
		t.Error("the program needs a loader, and the image has none")
	}

	// As in the docs.
	container := image.container(t)
	container.config, container.files = initialize(t, "init", "/secrets")
	container.env = append(container.env, "SHARDWARDEN_CONFIG=/secrets/shardwarden.yaml")
	site := &site{t: t, machines: []*machine{container}, program: program}
	site.start()
	for port := range strings.FieldsSeq(image.last("EXPOSE")) {
		dial(t, site.port(container, port))
	}
	site.command(container, image.words(t, "HEALTHCHECK")[1:]...)
	if status := site.command(container, "cluster", "status"); !strings.Contains(status, "v9.8.7") {
		t.Errorf("there is no node of the version that was built:\n%s", status)
	}
	site.restart()
}
