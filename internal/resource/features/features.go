// Package features decides which nodes can give a job the features that it
// asks for, and what must change on them first.
//
// A feature is a name. A static one is a property of the node. A changeable
// one is listed in a helpers.conf (see Config) with the site's program that
// reads and sets it. A job asks with an expression in the grammar of Slurm's
// --constraint (see Constraint).
//
// Nothing here does I/O; package featurehelper runs the programs on a node.
package features

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Config is a parsed helpers.conf. The nil Config has no changeable features.
type Config struct {
	Features []Feature
	// Exclusive lists groups of features of which a node has at most one.
	Exclusive [][]string
	// ExecTime bounds one run of a helper, and BootTime a node's absence.
	ExecTime, BootTime time.Duration
	// AllowUserBoot names the users who may change features; empty is everyone.
	AllowUserBoot []string
	// RebootWeight stands in for the weight of a node that must change.
	RebootWeight int64
	// RebootProgram is the command that reboots the node it runs on, if any.
	RebootProgram []string
}

// A Feature is one changeable feature and the program that controls it.
type Feature struct {
	Name   string
	Helper string
	// Nodes, sorted, are those that have the feature; empty is all of them.
	Nodes      []string
	Rebootless bool
	// KeyValue makes Name a key. The features are then "key=value", the helper
	// lists the values that it supports, and a node has one at a time.
	KeyValue bool
}

// A State is what a node's helpers last reported.
type State struct {
	Active, Available []string
}

// A User is whom a DVM belongs to.
type User struct {
	Name string
	UID  int
}

// For returns the part of the configuration that the node's daemon needs, or
// nil if the node has no changeable features.
func (c *Config) For(node string) *Config {
	if c == nil {
		return nil
	}
	part := &Config{ExecTime: c.ExecTime, BootTime: c.BootTime, RebootProgram: c.RebootProgram}
	for _, f := range c.Features {
		if f.on(node) {
			f.Nodes = nil
			part.Features = append(part.Features, f)
		}
	}
	if len(part.Features) == 0 {
		return nil
	}
	return part
}

// Find returns the entry that controls a feature on a node.
func (c *Config) Find(node, feature string) (Feature, bool) {
	if c != nil {
		for _, f := range c.Features {
			if f.controls(feature) && f.on(node) {
				return f, true
			}
		}
	}
	return Feature{}, false
}

func (f Feature) on(node string) bool {
	_, listed := slices.BinarySearch(f.Nodes, node)
	return listed || len(f.Nodes) == 0
}

func (f Feature) controls(feature string) bool {
	if !f.KeyValue {
		return feature == f.Name
	}
	key, value, _ := strings.Cut(feature, "=")
	return key == f.Name && value != ""
}

func (c *Config) changeable(feature string) bool {
	return slices.ContainsFunc(c.Features, func(f Feature) bool { return f.controls(feature) })
}

// conflicts reports whether no node can have both features.
func (c *Config) conflicts(a, b string) bool {
	if a == b {
		return false
	}
	return slices.ContainsFunc(c.Exclusive, func(group []string) bool {
		return slices.Contains(group, a) && slices.Contains(group, b)
	}) || slices.ContainsFunc(c.Features, func(f Feature) bool {
		return f.controls(a) && f.controls(b)
	})
}

func (c *Config) allows(u User) bool {
	return len(c.AllowUserBoot) == 0 || slices.ContainsFunc(c.AllowUserBoot, func(name string) bool {
		return name == u.Name || name == strconv.Itoa(u.UID) || name == "ALL"
	})
}

// Verify checks a state that was read after a change. The error is the reason
// to drain the node.
func (s State) Verify(want []string) error {
	missing := slices.DeleteFunc(slices.Clone(want), func(f string) bool { return slices.Contains(s.Active, f) })
	if len(missing) == 0 {
		return nil
	}
	active := "none"
	if len(s.Active) > 0 {
		active = strings.Join(s.Active, ",")
	}
	return fmt.Errorf("feature mismatch: %s is not active after the change (active: %s)",
		strings.Join(missing, ","), active)
}
