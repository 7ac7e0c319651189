package api

// StackOptions say how much of each rank's stack to show.
type StackOptions struct {
	// AllFrames keeps what is otherwise left out: the frames before main, those within
	// the MPI library and Python's interpreter, and the repeats of a recursion.
	AllFrames bool
	// AllThreads shows every thread. False shows only the main one.
	AllThreads bool
}

// A Stack is a path of calls, with the ranks that are on it.
type Stack struct {
	// Ranks lists them, as in "0-2,5".
	Ranks string `json:"ranks"`
	// Frames names the functions, the outermost first. It is empty if none is known.
	Frames []string `json:"frames"`
	// Lines has FILE:NUMBER, or an empty string, for each of the Frames. It is nil without
	// debug information. The last is that of one of the ranks, and may not be the others'.
	Lines []string `json:"lines,omitempty"`
	// Nodes is where the ranks run, as in "node[1-4]".
	Nodes string `json:"nodes"`
	// Note says why frames are missing, or what is odd about the ranks' state. It is
	// usually empty.
	Note string `json:"note,omitempty"`
}
