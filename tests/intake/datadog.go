package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	validTag    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_:./\\-]{0,198}[A-Za-z0-9_./\\-]$`)
	uuid        = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	sampleTypes = []string{
		"cpu-time/nanoseconds", "cpu-samples/count", "wall-time/nanoseconds", "alloc-space/bytes",
		"alloc-samples/count", "inuse-space/bytes", "inuse-objects/count", "tracepoint/events",
	}
)

func withKey(read func(*http.Request, *record) error) func(*http.Request, *record) error {
	return func(request *http.Request, r *record) error {
		if request.Header.Get("DD-API-KEY") == "" {
			return refusal{http.StatusForbidden, "no API key"}
		}
		return read(request, r)
	}
}

func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func readPart(form *multipart.Reader, name, filename, contentType string) ([]byte, error) {
	part, err := form.NextPart()
	if err != nil {
		return nil, err
	}
	if part.FormName() != name || part.FileName() != filename || part.Header.Get("Content-Type") != contentType {
		return nil, fmt.Errorf("expected the part %s, and got %v", name, part.Header)
	}
	return io.ReadAll(part)
}

func readTags(list []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, tag := range list {
		key, value, _ := strings.Cut(tag, ":")
		if !validTag.MatchString(tag) || tags[key] != "" {
			return nil, fmt.Errorf("the tag %q is invalid or repeated", tag)
		}
		tags[key] = value
	}
	if tags["service"] == "" || tags["language"] != "native" || tags["profiler_version"] == "" ||
		!uuid.MatchString(tags["runtime-id"]) {
		return nil, fmt.Errorf("a required tag is missing: %v", tags)
	}
	return tags, nil
}

type event struct {
	Version, Family, Start, End string
	Attachments                 []string
	Tags                        string `json:"tags_profiler"`
}

func (e event) check(start, duration int64) error {
	const layout = "2006-01-02T15:04:05.000000000Z"
	if e.Version != "4" || e.Family != "native" || !slices.Equal(e.Attachments, []string{"profile.pprof"}) ||
		e.Start != time.Unix(0, start).UTC().Format(layout) ||
		e.End != time.Unix(0, start+duration).UTC().Format(layout) {
		return fmt.Errorf("the event does not describe the profile: %+v", e)
	}
	return nil
}

func readForm(request *http.Request) (e event, raw []byte, err error) {
	form, err := request.MultipartReader()
	if err != nil {
		return e, nil, err
	}
	text, err := readPart(form, "event", "event.json", "application/json")
	if err != nil {
		return e, nil, err
	}
	if raw, err = readPart(form, "profile.pprof", "profile.pprof", ""); err != nil {
		return e, nil, err
	}
	if _, err := form.NextPart(); err != io.EOF {
		return e, nil, fmt.Errorf("the form does not end after the profile: %v", err)
	}
	err = decodeStrictly(text, &e)
	return e, raw, err
}

func readDatadogProfile(request *http.Request, r *record) error {
	for _, name := range []string{"DD-EVP-ORIGIN", "DD-EVP-ORIGIN-VERSION", "User-Agent"} {
		if request.Header.Get(name) == "" {
			return fmt.Errorf("no %s header", name)
		}
	}
	e, raw, err := readForm(request)
	if err != nil {
		return err
	}
	tags, err := readTags(strings.Split(e.Tags, ","))
	if err != nil {
		return err
	}
	p, size, err := readPprof(raw)
	if err != nil {
		return err
	}
	for _, t := range p.SampleType {
		if !slices.Contains(sampleTypes, typeName(t)) {
			return fmt.Errorf("unknown sample type %s", typeName(t))
		}
	}
	if typeName(p.PeriodType) != typeName(p.SampleType[0]) {
		return fmt.Errorf("the period's type is not the main sample type")
	}
	r.Size, r.Profiles = size, []receivedProfile{fromPprof(p, tags)}
	return e.check(p.TimeNanos, p.DurationNanos)
}
