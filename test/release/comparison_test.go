package release

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A comparison walks a release's types and today's side by side. The module's
// own named types are matched by where they are used, never by their name or
// package, since a program cannot tell an alias from a definition.
type comparison struct {
	// matches holds today's type for each of the release's that has been met. One
	// type must stay one type, or values would no longer pass between its uses.
	matches map[*types.Named]*types.Named
	faults  []string
}

// incompatibilities lists what a program could use in the released packages and
// cannot in today's. Both are keyed by import path.
func incompatibilities(released, today map[string]*types.Package) []string {
	c := &comparison{matches: map[*types.Named]*types.Named{}}
	for _, path := range slices.Sorted(maps.Keys(released)) {
		short := strings.TrimPrefix(path, module+"/")
		old := released[path]
		now := today[path]
		if now == nil || now.Name() != old.Name() {
			c.faultf(short, "the package is gone")
			continue
		}
		for _, name := range old.Scope().Names() {
			if token.IsExported(name) {
				c.object(short+"."+name, old.Scope().Lookup(name), now.Scope().Lookup(name))
			}
		}
	}
	c.implementations()
	slices.Sort(c.faults)
	return slices.Compact(c.faults)
}

func (c *comparison) faultf(where, format string, args ...any) {
	c.faults = append(c.faults, where+": "+fmt.Sprintf(format, args...))
}

func (c *comparison) object(where string, old, now types.Object) {
	if now == nil {
		c.faultf(where, "is gone")
		return
	}
	if reflect.TypeOf(old) != reflect.TypeOf(now) {
		c.faultf(where, "was %v, and is %v", old, now)
		return
	}
	if old, ok := old.(*types.Const); ok {
		value := now.(*types.Const).Val()
		if old.Val().Kind() != value.Kind() || constant.Compare(old.Val(), token.NEQ, value) {
			c.faultf(where, "was %v, and is %v", old.Val(), value)
		}
	}
	c.use(where, old.Type(), now.Type())
}

// use compares the types of something that a program can name.
func (c *comparison) use(where string, old, now types.Type) {
	if !c.same(where, old, now) {
		c.faultf(where, "was %v, and is %v", old, now)
	}
}

// same reports whether now takes the place of old. What has changed inside a
// named type is a fault of that type, and is reported once, not at each use.
func (c *comparison) same(where string, old, now types.Type) bool {
	old = types.Unalias(old)
	now = types.Unalias(now)
	if reflect.TypeOf(old) != reflect.TypeOf(now) {
		return false
	}
	switch old := old.(type) {
	case *types.Basic:
		return old.Kind() == now.(*types.Basic).Kind()
	case *types.Pointer:
		return c.same(where, old.Elem(), now.(*types.Pointer).Elem())
	case *types.Slice:
		return c.same(where, old.Elem(), now.(*types.Slice).Elem())
	case *types.Array:
		now := now.(*types.Array)
		return old.Len() == now.Len() && c.same(where, old.Elem(), now.Elem())
	case *types.Chan:
		now := now.(*types.Chan)
		return old.Dir() == now.Dir() && c.same(where, old.Elem(), now.Elem())
	case *types.Map:
		now := now.(*types.Map)
		return c.same(where, old.Key(), now.Key()) && c.same(where, old.Elem(), now.Elem())
	case *types.Signature:
		now := now.(*types.Signature)
		return old.Variadic() == now.Variadic() &&
			c.sameLists(where, constraints(old.TypeParams()), constraints(now.TypeParams())) &&
			c.sameLists(where, typesOf(old.Params()), typesOf(now.Params())) &&
			c.sameLists(where, typesOf(old.Results()), typesOf(now.Results()))
	case *types.TypeParam:
		return old.Index() == now.(*types.TypeParam).Index()
	case *types.Struct:
		// A program spells out a struct that has no name, so it can gain no field.
		c.fields(where, old, now.(*types.Struct))
		return old.NumFields() == now.(*types.Struct).NumFields()
	case *types.Interface:
		c.methods(where, old, now)
		return sameDemands(old, now.(*types.Interface))
	case *types.Named:
		now := now.(*types.Named)
		return c.sameNamed(old.Origin(), now.Origin()) &&
			c.sameLists(where, slices.Collect(old.TypeArgs().Types()), slices.Collect(now.TypeArgs().Types()))
	}
	return false
}

func (c *comparison) sameLists(where string, old, now []types.Type) bool {
	return slices.EqualFunc(old, now, func(old, now types.Type) bool { return c.same(where, old, now) })
}

func typesOf(tuple *types.Tuple) (list []types.Type) {
	for variable := range tuple.Variables() {
		list = append(list, variable.Type())
	}
	return list
}

func constraints(params *types.TypeParamList) (list []types.Type) {
	for param := range params.TypeParams() {
		list = append(list, param.Constraint())
	}
	return list
}

// sameDemands reports whether a program's own types still satisfy an interface.
// They never could if it has an unexported method, so such a one may grow.
func sameDemands(old, now *types.Interface) bool {
	if !old.IsMethodSet() || !now.IsMethodSet() {
		return old.String() == now.String()
	}
	sealed := slices.ContainsFunc(slices.Collect(old.Methods()), func(m *types.Func) bool { return !m.Exported() })
	return sealed || now.NumMethods() <= old.NumMethods()
}

func (c *comparison) sameNamed(old, now *types.Named) bool {
	if !isOurs(old) {
		return types.TypeString(old, nil) == types.TypeString(now, nil)
	}
	if known, ok := c.matches[old]; ok {
		return known == now
	}
	c.matches[old] = now
	// state.Config points to one, but no program can make one or is ever given one.
	if nameOf(old) != "wire.Settings" {
		c.definition(nameOf(old), old, now)
	}
	return true
}

func isOurs(named *types.Named) bool {
	pkg := named.Obj().Pkg()
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", module+"/")
}

func (c *comparison) definition(where string, old, now *types.Named) {
	if !c.sameLists(where, constraints(old.TypeParams()), constraints(now.TypeParams())) {
		c.faultf(where, "its type parameters have changed")
	}
	if types.Comparable(old) && !types.Comparable(now) {
		c.faultf(where, "can no longer be compared, or be a map's key")
	}
	oldStruct, wasStruct := old.Underlying().(*types.Struct)
	nowStruct, isStruct := now.Underlying().(*types.Struct)
	if wasStruct && isStruct {
		c.fields(where, oldStruct, nowStruct)
	} else {
		c.use(where, old.Underlying(), now.Underlying())
	}
	c.methods(where, old, now)
	c.methods(where, types.NewPointer(old), types.NewPointer(now))
}

// fields compares exported fields. One that was declared in the struct itself
// must stay there, since a literal cannot set a promoted field.
func (c *comparison) fields(where string, old, now *types.Struct) {
	declared := slices.Collect(now.Fields())
	for i := range old.NumFields() {
		field := old.Field(i)
		if !field.Exported() {
			continue
		}
		at := where + "." + field.Name()
		j := slices.IndexFunc(declared, func(f *types.Var) bool { return f.Name() == field.Name() })
		if j < 0 {
			c.faultf(at, "is gone")
			continue
		}
		c.use(at, field.Type(), declared[j].Type())
		if field.Embedded() != declared[j].Embedded() {
			c.faultf(at, "is embedded in only one of the two")
		}
		c.tags(at, old.Tag(i), now.Tag(j))
	}
	for _, name := range promotedNames(old, map[*types.Struct]bool{}) {
		was, _, _ := types.LookupFieldOrMethod(old, true, nil, name)
		is, _, _ := types.LookupFieldOrMethod(now, true, nil, name)
		if was != nil {
			c.object(where+"."+name, was, is)
		}
	}
}

// promotedNames returns the exported fields of the structs that s embeds, at any depth.
func promotedNames(s *types.Struct, seen map[*types.Struct]bool) (names []string) {
	for field := range s.Fields() {
		embedded := field.Type()
		if pointer, ok := embedded.Underlying().(*types.Pointer); ok {
			embedded = pointer.Elem()
		}
		inner, ok := embedded.Underlying().(*types.Struct)
		if !ok || !field.Embedded() || seen[inner] {
			continue
		}
		seen[inner] = true
		for promoted := range inner.Fields() {
			if promoted.Exported() {
				names = append(names, promoted.Name())
			}
		}
		names = append(names, promotedNames(inner, seen)...)
	}
	return names
}

var tagPair = regexp.MustCompile(`\w+:"[^"]*"`)

func (c *comparison) tags(where, old, now string) {
	for _, pair := range tagPair.FindAllString(old, -1) {
		if !slices.Contains(tagPair.FindAllString(now, -1), pair) {
			c.faultf(where, "has lost the tag %s", pair)
		}
	}
}

func (c *comparison) methods(where string, old, now types.Type) {
	kept := types.NewMethodSet(now)
	for method := range types.NewMethodSet(old).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		name := method.Obj().Name()
		if found := kept.Lookup(nil, name); found == nil {
			c.faultf(where+"."+name, "is gone")
		} else {
			c.use(where+"."+name, method.Type(), found.Type())
		}
	}
}

// implementations checks that our types still satisfy our interfaces, which may
// hang on unexported methods.
func (c *comparison) implementations() {
	for oldInterface, nowInterface := range c.matches {
		if !types.IsInterface(oldInterface) || oldInterface.TypeParams() != nil {
			continue
		}
		for old, now := range c.matches {
			if old.TypeParams() != nil {
				continue
			}
			byValue := types.AssignableTo(old, oldInterface) && !types.AssignableTo(now, nowInterface)
			byPointer := types.AssignableTo(types.NewPointer(old), oldInterface) &&
				!types.AssignableTo(types.NewPointer(now), nowInterface)
			if byValue || byPointer {
				c.faultf(nameOf(old), "no longer implements %s", nameOf(oldInterface))
			}
		}
	}
}

// nameOf returns a type's name as the release's sources give it.
func nameOf(named *types.Named) string { return named.Obj().Pkg().Name() + "." + named.Obj().Name() }
