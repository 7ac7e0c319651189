package api

// maxPreload leaves room for the rest of a job in the one frame that brings it from its tool.
const maxPreload = 1000 << 20

// PreloadSize is how many bytes the files have together.
func PreloadSize(files []File) (size int64) {
	for _, file := range files {
		size += int64(len(file.Data))
	}
	return size
}

// CheckPreloadSize refuses more bytes of preloaded files than a job may have.
func CheckPreloadSize(size int64) *Error {
	if size <= maxPreload {
		return nil
	}
	const text = "a job can preload at most %d MiB; put its larger files on a file system that the nodes share"
	return Errorf(CodeInvalid, text, maxPreload>>20)
}
