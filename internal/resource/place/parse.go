package place

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/topo"
)

// The words of each option. A word may be shortened, and then means the first that it starts.
const (
	objectWords   = "hwthread core l1cache l2cache l3cache numa package socket"
	mapWords      = "slot node seq " + objectWords + " ppr rankfile pe-list device"
	rankWords     = "slot node fill span " + objectWords + " board"
	bindWords     = "none " + objectWords + " board cpu-list"
	mapQualifiers = "pe span oversubscribe nooversubscribe nolocal hwtcpus corecpus " +
		"inherit noinherit file ordered interleave shared ndev npernode npersocket cpu-list"
	bindQualifiers = "overload-allowed no-overload if-supported limit report ordered"
)

// ParsePolicy reads the values of --map-by, --rank-by and --bind-to, any of
// which may be empty. If MapFileName(mapBy) names a file, mapFile is its
// content and mapFileName what errors call it.
func ParsePolicy(mapBy, rankBy, bindTo string, mapFileName string, mapFile []byte) (Policy, error) {
	var p Policy
	if err := p.parseMap(mapBy); err != nil {
		return Policy{}, invalid("--map-by %.200s: %v", mapBy, err)
	}
	if err := p.parseRank(rankBy); err != nil {
		return Policy{}, invalid("--rank-by %.200s: %v", rankBy, err)
	}
	if err := p.bind.parse(bindTo); err != nil {
		return Policy{}, invalid("--bind-to %.200s: %v", bindTo, err)
	}
	if p.file == "" {
		return p, nil
	}
	if mapFileName != "" {
		p.file = mapFileName
	}
	var err error
	if p.by == bySeq {
		err = p.parseSequence(mapFile)
	} else {
		p.rankfile, err = parseRankfile(p.file, mapFile)
	}
	if err != nil {
		return Policy{}, invalid("%v", err)
	}
	return p, nil
}

// MapFileName returns the file that a --map-by value names, or "" if it names
// none or is malformed.
func MapFileName(mapBy string) string {
	var p Policy
	if p.parseMap(mapBy) != nil {
		return ""
	}
	return p.file
}

// A directive is one field of an option's value: a word, perhaps with "=value".
type directive struct {
	word, value string
	valued      bool
}

func parseDirective(field, words string) (directive, error) {
	name, value, valued := strings.Cut(field, "=")
	short := strings.ToLower(strings.TrimSpace(name))
	for word := range strings.FieldsSeq(words) {
		if short != "" && strings.HasPrefix(word, short) {
			return directive{word, value, valued}, nil
		}
	}
	return directive{}, fmt.Errorf("%.40q is not one of %s", name, strings.ReplaceAll(words, " ", ", "))
}

// parseWord is parseDirective for words that take no value.
func parseWord(field, words string) (string, error) {
	d, err := parseDirective(field, words)
	if err == nil && d.valued {
		err = fmt.Errorf("%s takes no value", d.word)
	}
	return d.word, err
}

func (d directive) flag() (bool, error) {
	switch strings.ToLower(d.value) {
	case "", "1", "t", "true", "y", "yes", "enable":
		return true, nil
	case "0", "f", "false", "n", "no", "disable":
		return false, nil
	}
	return false, fmt.Errorf("%s takes true or false, not %.40q", d.word, d.value)
}

func (d directive) count() (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(d.value))
	if err != nil || n < 1 || n > MaxRanks {
		return 0, fmt.Errorf("%s needs a number from 1 to %d", d.word, MaxRanks)
	}
	return n, nil
}

// levelNamed returns the level of one of objectWords, and the machine for any other word.
func levelNamed(word string) topo.Level {
	if word == "socket" {
		return topo.Package
	}
	l := topo.Thread
	for l > topo.Machine && l.String() != word {
		l--
	}
	return l
}

// mapFields splits at colons, except those in a file's name or a device's uuid.
// Such a value runs on until only qualifiers are left.
func mapFields(text string) []string {
	fields := strings.Split(text, ":")
	for i := 0; i < len(fields)-1; i++ {
		d, _ := parseDirective(fields[i], "file device")
		if !d.valued || d.word == "device" && !strings.HasPrefix(fields[i+1], "//") {
			continue
		}
		end := len(fields)
		for ; end > i+1; end-- {
			if _, err := parseDirective(fields[end-1], mapQualifiers); err != nil && fields[end-1] != "" {
				break
			}
		}
		return slices.Replace(fields, i, end, strings.Join(fields[i:end], ":"))
	}
	return fields
}

// WithColons returns a value of --map-by with colons for the commas that Open MPI 4 puts
// between qualifiers, as in "socket:PE=2,span".
func WithColons(mapBy string) string {
	if !strings.Contains(mapBy, ",") {
		return mapBy
	}
	fields := mapFields(mapBy)
	for i, field := range fields {
		parts := strings.Split(field, ",")
		if !slices.ContainsFunc(parts, func(part string) bool {
			_, err := parseDirective(part, "pe span oversubscribe nooversubscribe nolocal")
			return err != nil
		}) {
			fields[i] = strings.Join(parts, ":")
		}
	}
	return strings.Join(fields, ":")
}

func (p *Policy) parseMap(text string) error {
	fields := mapFields(WithColons(strings.TrimSpace(text)))
	qualifiers, err := p.parseMapper(fields)
	if err != nil {
		return err
	}
	for _, field := range qualifiers {
		if field == "" {
			continue
		}
		d, err := parseDirective(field, mapQualifiers)
		if err == nil {
			err = p.qualify(d)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case p.by == byRankfile && p.file == "":
		return errors.New("a file is needed, as in rankfile:file=ranks")
	case p.ordered && p.peList == nil:
		return errors.New("ordered goes only with pe-list or --cpu-list")
	}
	return nil
}

// parseMapper reads the leading fields and returns those that are qualifiers.
func (p *Policy) parseMapper(fields []string) ([]string, error) {
	if fields[0] == "" || onlyQualifies(fields[0]) {
		return fields, nil
	}
	if strings.EqualFold(fields[0], "dist") {
		return nil, errors.New("dist is not supported; device=NAME puts the ranks near a device")
	}
	d, err := parseDirective(fields[0], mapWords)
	if err == nil && d.word == "ppr" {
		if len(fields) < 3 {
			return nil, errors.New("ppr needs a number and a resource, as in ppr:2:package")
		}
		if p.ppr, err = (directive{word: "ppr", value: fields[1]}).count(); err != nil {
			return nil, err
		}
		fields = fields[2:]
		d, err = parseDirective(fields[0], "node "+objectWords+" device")
	}
	switch {
	case err != nil:
	case d.word == "device":
		p.by = byDevice
		p.device = d.value
		if d.value == "" {
			err = errors.New("device needs gpu, network, block or a name, as in device=gpu")
		}
	case d.word == "pe-list":
		p.by = byPEList
		p.peList, err = parseIndexes(d.value)
	case d.valued:
		err = fmt.Errorf("%s takes no value", d.word)
	case d.word == "slot":
		p.by = bySlot
	case d.word == "node" && p.ppr == 0:
		p.by = byNode
	case d.word == "seq":
		p.by = bySeq
	case d.word == "rankfile":
		p.by = byRankfile
	default:
		p.by, p.level = byObject, levelNamed(d.word)
	}
	return fields[1:], err
}

// onlyQualifies reports whether a first field is a qualifier, such as "PE=2", typed without its colon.
func onlyQualifies(field string) bool {
	mapper, _ := parseDirective(field, mapWords)
	qualifier, _ := parseDirective(field, mapQualifiers)
	return qualifier.word != "" && mapper.word == "" || qualifier.word == "pe" && mapper.word == "pe-list"
}

func (p *Policy) qualify(d directive) (err error) {
	switch {
	case d.word == "file" && p.by != bySeq && p.by != byRankfile:
		return errors.New("file goes only with seq and rankfile")
	case (d.word == "npernode" || d.word == "npersocket") && (p.by == bySeq || p.by == byRankfile):
		return fmt.Errorf("%s contradicts the file, which gives each rank its node", d.word)
	case d.word == "cpu-list" && p.by > byObject:
		return errors.New("cpu-list goes only with a mapping by slot, by node, by an object or by ppr")
	case (d.word == "interleave" || d.word == "shared" || d.word == "ndev") && p.by != byDevice:
		return fmt.Errorf("%s goes only with a mapping by device", d.word)
	}
	switch d.word {
	case "pe":
		p.pe, err = d.count()
	case "npernode", "npersocket":
		p.perLevel = levelNamed(strings.TrimPrefix(d.word, "nper"))
		p.perNode, err = d.count()
	case "cpu-list":
		p.peList, err = parseIndexes(d.value)
	case "ndev":
		p.ndev, err = d.count()
	case "file":
		p.file = d.value
		if d.value == "" {
			err = errors.New("file needs a name, as in file=ranks")
		}
	case "interleave":
		word := "package"
		if d.valued {
			word, err = parseWord(d.value, "package socket numa l3cache l2cache l1cache")
		}
		p.interleave = levelNamed(word)
	default:
		err = p.qualifyFlag(d)
	}
	return err
}

func (p *Policy) qualifyFlag(d directive) error {
	on, err := d.flag()
	set := func(c *choice, to bool) {
		if err == nil && *c != open && *c != choose(to) {
			err = fmt.Errorf("%s contradicts an earlier qualifier", d.word)
		}
		*c = choose(to)
	}
	switch d.word {
	case "span":
		p.span = on
	case "ordered":
		p.ordered = on
	case "shared":
		p.shared = on
	case "nolocal":
		set(&p.noLocal, on)
	case "oversubscribe", "nooversubscribe":
		set(&p.oversubscribe, on == (d.word == "oversubscribe"))
	case "hwtcpus", "corecpus":
		set(&p.hwthreads, on == (d.word == "hwtcpus"))
	case "inherit", "noinherit":
		set(&p.inherit, on == (d.word == "inherit"))
	}
	return err
}

func (p *Policy) parseRank(text string) error {
	if text == "" {
		return nil
	}
	head, qualifier, qualified := strings.Cut(text, ":")
	word, err := parseWord(head, rankWords)
	p.rankLevel = levelNamed(word)
	switch {
	case err != nil:
	case qualified && p.rankLevel == topo.Machine:
		err = fmt.Errorf("%s takes no qualifier; only an object does, as in package:span", word)
	case qualified:
		word, err = parseWord(qualifier, "span fill")
	}
	switch word {
	case "node", "board":
		p.rank = rankNode
	case "fill":
		p.rank = rankFill
	case "span":
		p.rank = rankSpan
	default:
		p.rank = rankSlot
	}
	return err
}

func (b *binding) parse(text string) error {
	head, qualifiers, _ := strings.Cut(text, ":")
	if head != "" {
		word, err := parseWord(head, bindWords)
		if err != nil {
			return err
		}
		switch word {
		case "none", "board":
			b.to = toNone
		case "cpu-list":
			b.listed = true
		default:
			b.to, b.level = toObject, levelNamed(word)
		}
	}
	for field := range strings.FieldsFuncSeq(qualifiers, func(r rune) bool { return r == ':' || r == ',' }) {
		d, err := parseDirective(field, bindQualifiers)
		switch d.word {
		case "limit":
			b.limit, err = d.count()
		case "overload-allowed":
			b.overload, err = d.flag()
		case "no-overload":
			b.overload, err = d.flag()
			b.overload = !b.overload
		case "if-supported":
			b.ifSupported, err = d.flag()
		case "report":
			b.report, err = d.flag()
		case "ordered":
			b.ordered, err = d.flag()
			if !b.listed {
				err = errors.New("ordered goes only with cpu-list")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseIndexes reads logical indexes such as "4,0-2", keeping their order and dropping repeats.
func parseIndexes(text string) ([]int, error) {
	var list []int
	var seen [topo.MaxCPUs]bool
	for part := range strings.SplitSeq(text, ",") {
		lo, hi, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			hi = lo
		}
		first, err1 := strconv.ParseUint(lo, 10, 16)
		last, err2 := strconv.ParseUint(hi, 10, 16)
		if err1 != nil || err2 != nil || first > last || last >= topo.MaxCPUs {
			return nil, fmt.Errorf("%.40q is not an index below %d or a rising range such as 0-3", part, topo.MaxCPUs)
		}
		for i := first; i <= last; i++ {
			if !seen[i] {
				seen[i] = true
				list = append(list, int(i))
			}
		}
	}
	return list, nil
}
