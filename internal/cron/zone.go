package cron

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A worker in an image with no zone files would otherwise end every zoned schedule that it meets.
)

var (
	zones       sync.Map // by name, since loading one reads a file
	fixedOffset = regexp.MustCompile(`^(?i:utc|gmt)(?:([+-])(\d{1,2})(?::(\d\d))?)?$`)
)

// loadZone takes an IANA name, or an offset such as UTC+5:30.
func loadZone(name string) (*time.Location, error) {
	if name == "" || strings.EqualFold(name, "local") || strings.EqualFold(name, "system") {
		return time.Local, nil
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if parts := fixedOffset.FindStringSubmatch(name); parts != nil {
		hours, _ := number(parts[2]) // A part that is absent is 0.
		minutes, _ := number(parts[3])
		offset := hours*3600 + minutes*60
		if parts[1] == "-" {
			offset = -offset
		}
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q: give an IANA name such as Europe/Lisbon", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
