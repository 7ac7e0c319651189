package stacks

import (
	"context"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/node/unwind"
	"github.com/goprte/goprte/internal/transport/wire"
)

// classes names the traces' frames. The ranks are running again by now. Debug information
// and py-spy can be slow, so there is first a version that does without them.
func (s *sample) classes(ctx context.Context, traces []trace) []wire.StackClass {
	plain := inParallel(ctx, len(traces), func(i int) wire.StackClass {
		return traces[i].class(s.frames(&traces[i], false), traces[i].note)
	})
	spy := &spy{ctx: ctx}
	detailed := inParallel(ctx, len(traces), func(i int) wire.StackClass {
		t := &traces[i]
		frames, failure := spy.withPython(t, s.frames(t, true), s.options.AllFrames)
		return t.class(frames, strings.Trim(t.note+"; "+failure, "; "))
	})
	classes := make([]wire.StackClass, len(traces))
	for i, t := range traces {
		switch {
		case detailed[i] != nil:
			classes[i] = *detailed[i]
		case plain[i] != nil:
			classes[i] = *plain[i]
		case len(t.sites) == 0:
			classes[i] = t.class(nil, t.note)
		default:
			classes[i] = t.class(nil, explain(t.Thread, errSlow))
		}
	}
	return classes
}

// A frame is a function, and the file that its code is in.
type frame struct {
	unwind.Frame
	image *unwind.Image
}

func (t *trace) class(frames []frame, note string) wire.StackClass {
	c := wire.StackClass{Note: note}
	c.Add(t.rank.Position)
	for _, f := range frames {
		c.Frames = append(c.Frames, f.Function)
		c.Lines = append(c.Lines, f.Line)
	}
	if strings.Join(c.Lines, "") == "" {
		c.Lines = nil
	}
	return c
}

// frames returns a trace's, the outermost first.
func (s *sample) frames(t *trace, withSource bool) (frames []frame) {
	if !t.whole && len(t.sites) > 0 {
		frames = append(frames, frame{Frame: unwind.Frame{Function: unwind.Unknown}})
	}
	for _, site := range slices.Backward(t.sites) {
		source := []unwind.Frame{{Function: site.Function()}}
		if !s.options.AllFrames && entersMPI(site, source[0].Function) {
			frames = append(frames, frame{source[0], site.Image})
			break
		}
		if withSource && site.Source() != nil {
			source = site.Source()
		}
		for _, f := range source {
			frames = append(frames, frame{f, site.Image})
		}
	}
	if s.options.AllFrames {
		return frames
	}
	return slices.Compact(fromMain(frames))
}

// entersMPI goes by the function's name only for a library that is linked statically. Names
// that begin with mpi_ are common in users' own code.
func entersMPI(site unwind.Site, function string) bool {
	inLibrary := site.Image != nil && isMPILibrary(site.Image.Name)
	return inLibrary || strings.HasPrefix(function, "PMPI_") || strings.HasPrefix(function, "pmpi_")
}

// fromMain drops the C library's frames that lead to main, which in a stripped program
// has no name.
func fromMain(frames []frame) []frame {
	const mostBeforeMain = 4
	start := frames[:min(len(frames), mostBeforeMain+1)]
	if i := slices.IndexFunc(start, func(f frame) bool { return f.Function == "main" }); i >= 0 {
		return frames[i:]
	}
	if len(frames) > 1 && strings.HasPrefix(frames[1].Function, "__libc_start_main") {
		if i := slices.IndexFunc(frames[1:], func(f frame) bool { return f.image != frames[1].image }); i >= 0 {
			return frames[1+i:]
		}
	}
	return frames
}
