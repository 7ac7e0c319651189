package deploy

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/goprte/goprte/internal/build"
)

// An executable is our own, kept open for the life of the process.
type executable struct {
	file *os.File
	size int64
	sum  []byte
}

func readExecutable() (*executable, error) {
	file, err := os.Open(build.Self)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &executable{file: file, size: size, sum: hash.Sum(nil)}, nil
}
