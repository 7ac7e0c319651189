package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// GreetSingleton opens the conversation with a program that started by itself, and has
// accepted our connection. It then waits for WelcomeSingleton.
func GreetSingleton(conn io.ReadWriter) error {
	if _, err := conn.Write(message{{"cmd", "singinit"}, {"authtype", "none"}}.format1()); err != nil {
		return err
	}
	line, err := bufio.NewReader(conn).ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		return errors.New("it hung up")
	} else if err != nil {
		return err
	}
	if m, _, _ := parse1(line); m.text("cmd") != "singinit" || m.text("pmi_version") != "1" {
		return fmt.Errorf("it said %.60q, which is not how PMI-1 begins", line)
	}
	return nil
}

// WelcomeSingleton tells it the name of its job, and to keep its own input and output.
// From then on it speaks as any rank does.
func WelcomeSingleton(conn io.Writer, namespace string) error {
	welcome := message{
		{"cmd", "singinit_info"}, {"rc", "0"}, {"versionok", "yes"}, {"stdio", "no"}, {"kvsname", namespace},
	}
	_, err := conn.Write(welcome.format1())
	return err
}
