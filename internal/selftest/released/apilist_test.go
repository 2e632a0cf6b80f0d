package released_test

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

const module = "github.com/tarebench/tare"

// An apiList has a line for each fact about an API that a program can rely on. A
// change is compatible if it loses no line.
//
// A type of the module that has no public name, such as that of Config.Serving, is
// described by its shape and members wherever it is reached. So it may move, or gain a
// name. apidiff knows such a type by its import path: it reports every move as a
// break, and does not look at the members.
type apiList struct {
	lines []string
	names map[*types.Named]string // the public names
	open  []*types.Named          // the unnamed types being listed, since one may refer to itself
}

// listAPI lists the exported names of pkgs for which keep is true.
func listAPI(pkgs []*types.Package, keep func(name string) bool) []string {
	l := apiList{names: map[*types.Named]string{}}
	var objects []types.Object
	for _, pkg := range pkgs {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if object.Exported() && keep(publicName(object)) {
				objects = append(objects, object)
			}
		}
	}
	for _, object := range objects {
		_, isType := object.(*types.TypeName)
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if isType && isNamed && l.names[named] == "" {
			l.names[named] = publicName(object)
		}
	}
	for _, object := range objects {
		l.addObject(object)
	}
	slices.Sort(l.lines)
	return slices.Compact(l.lines)
}

func publicName(object types.Object) string {
	return strings.TrimPrefix(object.Pkg().Path(), module+"/") + "." + object.Name()
}

func (l *apiList) add(words ...string) { l.lines = append(l.lines, strings.Join(words, " ")) }

func (l *apiList) addObject(object types.Object) {
	path := publicName(object)
	switch object := object.(type) {
	case *types.TypeName:
		l.add(path, "type", l.describe(path, object.Type().Underlying()))
		l.addMembers(path, object.Type())
	case *types.Const:
		l.add(path, "const", l.describe(path, object.Type()))
		if object.Name() != "Schema" { // which is there to be raised
			l.add(path, "=", object.Val().ExactString())
		}
	case *types.Var:
		l.add(path, "var", l.describe(path, object.Type()))
	default:
		l.add(path, l.describe(path, object.Type()))
	}
}

func (l *apiList) addMembers(path string, t types.Type) {
	onValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		object := method.Obj()
		if !object.Exported() {
			continue
		}
		at := path + "." + object.Name()
		l.add(at, "method", l.describe(at, method.Type()))
		if onValue.Lookup(object.Pkg(), object.Name()) != nil {
			l.add(at, "callable on a value")
		}
	}
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isStruct {
		return
	}
	if types.Comparable(t) {
		l.add(path, "comparable")
	}
	for i := range fields.NumFields() {
		l.addField(path, fields.Field(i), reflect.StructTag(fields.Tag(i)))
	}
}

func (l *apiList) addField(path string, field *types.Var, tag reflect.StructTag) {
	if !field.Exported() {
		return
	}
	at := path + "." + field.Name()
	l.add(at, "field", l.describe(at, field.Type()))
	if field.Embedded() {
		l.add(at, "embedded")
	}
	jsonName, _, _ := strings.Cut(tag.Get("json"), ",")
	if jsonName != "" {
		l.add(at, "json", jsonName)
	}
}

// describe spells t without the names of parameters, and lists under path the
// members of each unnamed type in it.
func (l *apiList) describe(path string, t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return l.describeNamed(path, t)
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // byte is uint8
	case *types.Pointer:
		return "*" + l.describe(path, t.Elem())
	case *types.Slice:
		return "[]" + l.describe(path, t.Elem())
	case *types.Map:
		return "map[" + l.describe(path, t.Key()) + "]" + l.describe(path, t.Elem())
	case *types.Struct:
		return "struct"
	case *types.Signature:
		return l.describeFunc(path, t)
	case *types.Interface: // in one line, since a new method breaks those who implement it
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+" "+l.describe(path+"."+method.Name(), method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

func (l *apiList) describeNamed(path string, t *types.Named) string {
	pkg := t.Obj().Pkg()
	switch {
	case l.names[t] != "":
		return l.names[t]
	case pkg == nil || !strings.HasPrefix(pkg.Path(), module+"/"):
		return t.String()
	case slices.Contains(l.open, t):
		return "itself"
	}
	l.open = append(l.open, t)
	l.addMembers(path, t)
	shape := l.describe(path, t.Underlying())
	l.open = l.open[:len(l.open)-1]
	return "unnamed(" + shape + ")"
}

func (l *apiList) describeFunc(path string, f *types.Signature) string {
	list := func(role string, tuple *types.Tuple) string {
		var items []string
		for i := range tuple.Len() {
			items = append(items, l.describe(fmt.Sprintf("%s.%s%d", path, role, i), tuple.At(i).Type()))
		}
		return strings.Join(items, ", ")
	}
	text := "func(" + list("param", f.Params())
	if f.Variadic() {
		text += "..."
	}
	if f.Results().Len() == 0 {
		return text + ")"
	}
	return text + ") (" + list("result", f.Results()) + ")"
}
