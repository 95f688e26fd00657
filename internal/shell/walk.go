package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

func parse(text string) (*syntax.File, bool) {
	// The parser takes a carriage return for a space, and drops NUL. A shell does neither.
	if len(text) > MaxCommandBytes || strings.ContainsAny(text, "\x00\r") {
		return nil, false
	}
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	file, err := parser.Parse(strings.NewReader(text), "")
	return file, err == nil
}

// script reads shell text that the current step runs.
func (r *reader) script(text string, s *state) outcome {
	if !r.spend(len(text)) {
		return either(s)
	}
	file, ok := parse(text)
	if !ok || strings.Contains(text, Unknown) && r.depth > 0 {
		r.does(Hidden)
	}
	if !ok {
		return either(s)
	}
	outerText, outerStep, defined := r.text, r.step, len(r.functions)
	r.text = text
	result := r.statements(file.Stmts, s)
	// A function that nothing here calls may be called by the shell itself, or later.
	for i := defined; i < len(r.functions); i++ {
		if f := r.functions[i]; !f.called {
			r.callFunction(f, s.forget())
		}
	}
	r.text, r.step = outerText, outerStep
	return result
}

func (r *reader) source(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.text))
	return strings.TrimRight(r.text[min(int(node.Pos().Offset()), end):end], "; \n")
}

func (r *reader) statements(list []*syntax.Stmt, s *state) outcome {
	result := either(s)
	for _, statement := range list {
		// What follows an exit is read all the same.
		s = cmp.Or(result.any(), s)
		result = r.statement(statement, s)
	}
	if len(list) != 1 {
		r.output = unknownWord
	}
	return result
}

func (r *reader) statement(statement *syntax.Stmt, s *state) outcome {
	if !r.spend(len(s.variables) * 8) {
		return either(s)
	}
	outer, input, piped := r.step, r.input, r.piped
	r.begin(r.source(statement))
	for _, redirect := range statement.Redirs {
		s = r.redirect(redirect, s)
	}
	result := r.compound(statement.Cmd, s)
	r.step, r.input, r.piped = outer, input, piped
	if slices.ContainsFunc(statement.Redirs, divertsOutput) {
		r.output = unknownWord
	}
	switch {
	case statement.Background:
		return either(s)
	case statement.Negated:
		return outcome{result.failed, result.ok}
	case len(statement.Redirs) > 0:
		result.failed = merge(result.failed, s)
	}
	return result
}

func divertsOutput(redirect *syntax.Redirect) bool {
	return strings.Contains(redirect.Op.String(), ">") && (redirect.N == nil || redirect.N.Value == "1")
}

func (r *reader) redirect(redirect *syntax.Redirect, s *state) *state {
	feed := func(w word, piped bool) {
		if redirect.N != nil && redirect.N.Value != "0" {
			w, piped = unknownWord, true
		}
		r.input, r.piped = w, piped
	}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		feed(r.document(redirect, &s), false)
		return s
	case syntax.WordHdoc:
		feed(r.value(redirect.Word, &s), false)
		return s
	}
	for _, target := range r.fields([]*syntax.Word{redirect.Word}, &s) {
		_, err := strconv.Atoi(strings.TrimSuffix(target.text, "-"))
		isDescriptor := err == nil || target.text == "-"
		switch {
		case redirect.Op == syntax.DplOut && isDescriptor:
		case redirect.Op == syntax.DplIn:
			feed(unknownWord, true)
		case redirect.Op == syntax.RdrIn:
			r.file(target, reads, s)
			feed(unknownWord, target.text != "/dev/null")
		default:
			r.file(target, supplies, s)
		}
	}
	return s
}

func (r *reader) compound(command syntax.Command, s *state) outcome {
	if call, ok := command.(*syntax.CallExpr); ok {
		return r.call(call, s)
	}
	if binary, ok := command.(*syntax.BinaryCmd); ok {
		return r.binary(binary, s)
	}
	result := either(s)
	r.input = unknownWord // several commands share it
	r.nested(func() {
		switch c := command.(type) {
		case nil:
		case *syntax.Block:
			result = r.statements(c.Stmts, s)
		case *syntax.Subshell:
			r.statements(c.Stmts, s)
		case *syntax.IfClause:
			result = either(r.branches(c, s))
		case *syntax.CaseClause:
			result = either(r.cases(c, s))
		case *syntax.WhileClause:
			result = either(r.repeat(s, func(s *state) *state {
				tested := cmp.Or(r.statements(c.Cond, s).any(), s)
				return merge(tested, r.statements(c.Do, tested).any())
			}))
		case *syntax.ForClause:
			result = either(r.forLoop(c, s))
		case *syntax.FuncDecl:
			result = either(r.define(c, s))
		case *syntax.DeclClause:
			result = either(r.declare(c, s))
		case *syntax.TimeClause:
			if c.Stmt != nil {
				result = r.statement(c.Stmt, s)
			}
		case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
			r.inside(c, &s)
			result = either(s)
		default:
			r.does(Hidden)
		}
	})
	r.output = unknownWord
	return result
}

func (r *reader) binary(c *syntax.BinaryCmd, s *state) outcome {
	left := r.statement(c.X, s)
	switch c.Op {
	case syntax.AndStmt:
		right := r.statement(c.Y, cmp.Or(left.ok, s))
		r.output = unknownWord
		return outcome{right.ok, merge(left.failed, right.failed)}
	case syntax.OrStmt:
		right := r.statement(c.Y, cmp.Or(left.failed, s))
		r.output = unknownWord
		return outcome{merge(left.ok, right.ok), right.failed}
	}
	r.input, r.piped = r.output, true
	// zsh runs the last command of a pipe in the shell itself, and bash does not.
	return either(merge(s, r.statement(c.Y, s).any()))
}

func (r *reader) branches(c *syntax.IfClause, s *state) (after *state) {
	for ; c != nil; c = c.Else {
		tested := r.statements(c.Cond, s)
		after = merge(after, r.statements(c.Then, cmp.Or(tested.ok, s)).any())
		if len(c.Cond) == 0 {
			return after
		}
		s = cmp.Or(tested.failed, s)
	}
	return merge(after, s)
}

func (r *reader) cases(c *syntax.CaseClause, s *state) *state {
	r.value(c.Word, &s)
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			r.value(pattern, &s)
		}
		s = merge(s, r.statements(item.Stmts, s).any()) // one case can fall into the next
	}
	return s
}

// round reads a body once, and returns the state at its end or at a jump out of it.
func (r *reader) round(s *state, body func(*state) *state) *state {
	outer := r.jumped
	r.jumped = nil
	after := merge(body(s), r.jumped)
	r.jumped = merge(outer, r.jumped) // a jump can leave several loops
	return cmp.Or(after, s)
}

// repeat reads a loop's body until another round would change nothing. The last round's steps stay.
func (r *reader) repeat(s *state, body func(*state) *state) *state {
	for first := len(r.steps); r.spend(0); r.steps = r.steps[:first] {
		branch, written := r.branch, len(r.written)
		next := merge(s, r.round(s, body))
		if len(s.folders) == 1 && s.folders[0] == Unknown {
			next = next.in([]string{Unknown})
		}
		if next.equal(s) && branch == r.branch && written == len(r.written) {
			break
		}
		s = next
	}
	return s
}

func (r *reader) forLoop(c *syntax.ForClause, s *state) *state {
	body := func(s *state) *state { return r.statements(c.Do, s).any() }
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok || loop.Name == nil {
		r.inside(c.Loop, &s)
		return r.repeat(s, body)
	}
	items := r.fields(loop.Items, &s)
	if len(items) == 0 || c.Select {
		items = []word{unknownWord}
	}
	for _, item := range items {
		once := func(s *state) *state { return body(r.assign(loop.Name.Value, item, s)) }
		if item.known() && item.pattern == "" {
			s = r.round(s, once)
		} else {
			s = r.repeat(s, once)
		}
	}
	return s
}

// function is a shell function. The variable "NAME()" holds its index in reader.functions.
type function struct {
	body   *syntax.Stmt
	text   string
	called bool
}

func (r *reader) define(c *syntax.FuncDecl, s *state) *state {
	if c.Name == nil || len(s.variables) >= maxVariables {
		r.does(Hidden)
		return s
	}
	r.functions = append(r.functions, &function{body: c.Body, text: r.text})
	return s.with(c.Name.Value+"()", word{text: strconv.Itoa(len(r.functions) - 1)})
}

func (r *reader) callFunction(f *function, s *state) *state {
	outer := r.text
	f.called, r.text = true, f.text
	r.nested(func() {
		s = r.round(s, func(s *state) *state { return r.statement(f.body, s).any() })
	})
	r.text, r.output = outer, unknownWord
	return s
}

// inside reads the substitutions within a node whose own value does not matter, and forgets
// what arithmetic in it assigns.
func (r *reader) inside(node syntax.Node, s **state) {
	forget := func(target syntax.ArithmExpr) {
		if w, ok := target.(*syntax.Word); ok {
			*s = r.assign(w.Lit(), unknownWord, *s)
		}
	}
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Word:
			r.value(n, s)
			return false
		case *syntax.UnaryArithm:
			forget(n.X)
		case *syntax.BinaryArithm:
			if op := n.Op.String(); strings.HasSuffix(op, "=") && !comparisons[op] {
				forget(n.X)
			}
		}
		return r.spend(0)
	})
}

var comparisons = setOf("== != <= >=")
