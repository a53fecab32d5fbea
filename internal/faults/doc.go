// Package faults tests yoke against servers that crash, fill up, fail over and lose replies.
package faults
