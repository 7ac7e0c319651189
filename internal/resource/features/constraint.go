package features

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits on a constraint.
const (
	maxConstraint   = 4096 // bytes
	maxNesting      = 32
	maxAlternatives = 256
)

// A Constraint is what a job asks of its nodes:
//
//	a&b  a,b   every node has both
//	a|b        each node has either
//	(a|b)&c    grouping
//	[a|b]      all nodes have the same one; one pair of brackets a constraint
//	a*4        at least four of the nodes have it; also (a&b)*4 and [a*2&b*4]
//
// As in Slurm, operators apply from left to right unless the constraint names
// a changeable feature, when & binds tighter than |. An | that involves a
// changeable feature or a count is one choice for the whole job.
type Constraint struct {
	text  string
	conf  *Config
	user  User
	terms []term // the job-wide choices, as written
}

// A term is one way to meet a constraint.
type term struct {
	all    conjunction // holds on every node
	quotas []quota
}

// A quota asks that a conjunction holds on at least count nodes.
type quota struct {
	all   conjunction
	count int
}

// A conjunction's members are single features, or an | of static ones.
type conjunction []*expr

// An expr is a node of the syntax tree.
type expr struct {
	op    byte // 0 for a name; '&', '|', '*' or '['
	name  string
	count int
	args  []*expr
}

// Compile parses a constraint for a job of the given user. It refuses one that
// is malformed or that contradicts itself. conf may be nil.
func Compile(text string, conf *Config, user User) (*Constraint, error) {
	if conf == nil {
		conf = &Config{}
	}
	c := &Constraint{text: text, conf: conf, user: user}
	if err := c.compile(); err != nil {
		return nil, fmt.Errorf("constraint %.100q: %w", text, err)
	}
	return c, nil
}

func (c *Constraint) String() string { return c.text }

func (c *Constraint) compile() error {
	if len(c.text) > maxConstraint {
		return fmt.Errorf("longer than %d bytes", maxConstraint)
	}
	p := parser{tokens: tokenize(c.text)}
	p.andFirst = slices.ContainsFunc(p.tokens, c.conf.changeable)
	tree, err := p.group("")
	if err != nil {
		return err
	}
	terms, err := c.expand(tree, false)
	if err != nil {
		return err
	}
	for _, t := range terms {
		if contradiction := c.contradiction(t); contradiction != nil {
			err = contradiction
		} else {
			c.terms = append(c.terms, t)
		}
	}
	if len(c.terms) == 0 {
		return err
	}
	return nil
}

const operators = "&|,*()[]"

func tokenize(text string) []string {
	var tokens []string
	for _, word := range strings.Fields(text) {
		for word != "" {
			n := strings.IndexAny(word, operators)
			if n < 0 {
				n = len(word)
			}
			n = max(n, 1)
			tokens = append(tokens, word[:n])
			word = word[n:]
		}
	}
	return tokens
}

type parser struct {
	tokens    []string
	andFirst  bool
	depth     int
	bracketed bool
}

// peek returns the next token, or "" at the end.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	if token != "" {
		p.tokens = p.tokens[1:]
	}
	return token
}

func unexpected(token, want string) error {
	if token == "" {
		return fmt.Errorf("expected %s at the end", want)
	}
	return fmt.Errorf("expected %s before %q", want, token)
}

// group parses an expression and the token that closes it.
func (p *parser) group(closer string) (*expr, error) {
	p.depth++
	if p.depth > maxNesting {
		return nil, fmt.Errorf("nested more than %d deep", maxNesting)
	}
	e, err := p.chain(false)
	if err != nil {
		return nil, err
	}
	p.depth--
	if token := p.next(); token != closer {
		if closer == "" {
			return nil, unexpected(token, "& or |")
		}
		return nil, unexpected(token, closer)
	}
	return e, nil
}

// chain parses operands joined by operators, or by & alone.
func (p *parser) chain(andOnly bool) (*expr, error) {
	left, err := p.operand()
	for err == nil {
		var op byte
		switch token := p.peek(); {
		case token == "&" || token == ",":
			op = '&'
		case token == "|" && !andOnly:
			op = '|'
		default:
			return left, nil
		}
		p.next()
		var right *expr
		if op == '|' && p.andFirst {
			right, err = p.chain(true)
		} else {
			right, err = p.operand()
		}
		left = &expr{op: op, args: []*expr{left, right}}
	}
	return nil, err
}

func (p *parser) operand() (e *expr, err error) {
	switch token := p.next(); {
	case token == "(":
		e, err = p.group(")")
	case token == "[" && p.bracketed:
		err = errors.New("only one pair of square brackets is allowed")
	case token == "[":
		p.bracketed = true
		e, err = p.group("]")
		e = &expr{op: '[', args: []*expr{e}}
	case token == "" || strings.Contains(operators, token):
		err = unexpected(token, "a feature")
	case strings.ContainsAny(token, "!^'\"`"):
		err = fmt.Errorf("%q is not a feature's name; there is no negation or quoting", token)
	default:
		e = &expr{name: token}
	}
	if err != nil || p.peek() != "*" {
		return e, err
	}
	p.next()
	token := p.next()
	count, err := strconv.ParseUint(token, 10, 31)
	if err != nil || count == 0 {
		return nil, unexpected(token, "a count of nodes above 0")
	}
	return &expr{op: '*', count: int(count), args: []*expr{e}}, nil
}

// jobWide reports whether e holds anything that a node cannot settle alone.
func (c *Constraint) jobWide(e *expr) bool {
	if e.op == 0 {
		return c.conf.changeable(e.name)
	}
	return e.op == '*' || e.op == '[' || slices.ContainsFunc(e.args, c.jobWide)
}

// expand multiplies out the job-wide choices in e.
func (c *Constraint) expand(e *expr, inBrackets bool) ([]term, error) {
	if e.op == 0 || e.op == '|' && !inBrackets && !c.jobWide(e) {
		return []term{{all: conjunction{e}}}, nil
	}
	left, err := c.expand(e.args[0], inBrackets && e.op != '*' || e.op == '[')
	if err != nil || e.op == '[' {
		return left, err
	}
	if e.op == '*' {
		for i, t := range left {
			if len(t.quotas) > 0 {
				return nil, errors.New("a count cannot apply to another count")
			}
			left[i] = term{quotas: []quota{{t.all, e.count}}}
		}
		return left, nil
	}
	right, err := c.expand(e.args[1], inBrackets)
	if err != nil {
		return nil, err
	}
	var terms []term
	if e.op == '|' {
		terms = slices.Concat(left, right)
	} else {
		for i := 0; i < len(left) && len(terms) <= maxAlternatives; i++ {
			for _, r := range right {
				terms = append(terms, term{slices.Concat(left[i].all, r.all), slices.Concat(left[i].quotas, r.quotas)})
			}
		}
	}
	if len(terms) > maxAlternatives {
		return nil, fmt.Errorf("more than %d alternatives", maxAlternatives)
	}
	return terms, nil
}

// contradiction says why no node could ever meet t, whatever it offers.
func (c *Constraint) contradiction(t term) error {
	for _, q := range append([]quota{{}}, t.quotas...) {
		if a, b, found := c.conflictIn(slices.Concat(t.all, q.all)); found {
			return fmt.Errorf("%s and %s are mutually exclusive", a, b)
		}
	}
	return nil
}

func (c *Constraint) conflictIn(all conjunction) (a, b string, found bool) {
	for i, x := range all {
		for _, y := range all[:i] {
			if x.op == 0 && y.op == 0 && c.conf.conflicts(x.name, y.name) {
				return y.name, x.name, true
			}
		}
	}
	return "", "", false
}

// holds evaluates an expression of static features.
func (e *expr) holds(static []string) bool {
	switch e.op {
	case '&':
		return e.args[0].holds(static) && e.args[1].holds(static)
	case '|':
		return e.args[0].holds(static) || e.args[1].holds(static)
	}
	// R's property "mi50@gpu" is also the feature "mi50".
	return slices.ContainsFunc(static, func(property string) bool {
		base, _, _ := strings.Cut(property, "@")
		return e.name == property || e.name == base
	})
}

func (e *expr) String() string {
	if e.op == 0 {
		return e.name
	}
	return fmt.Sprintf("(%s%c%s)", e.args[0], e.op, e.args[1])
}

func (all conjunction) String() string {
	names := make([]string, len(all))
	for i, e := range all {
		names[i] = e.String()
	}
	return strings.Join(names, "&")
}
