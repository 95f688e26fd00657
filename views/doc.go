// Package views holds the pages and the components they are made of. It never
// calls the store: a handler passes in all that a page shows, and the [Frame]
// (who is signed in, the flash, the zone) arrives in the context.
//
// A page reads like this:
//
//	templ Agents(agents []access.Agent, form Form) {
//		@Page("Agents") {
//			@PageHeader("Agents", "Each agent has an owner and its own keys.") {
//				<a class="button primary" href="#new">Add an agent</a>
//			}
//			@ErrorSummary(form)
//			@Table("Agents", "Name", Numeric("Keys"), "") {
//				for _, a := range agents {
//					<tr><td>@Text(a.Name)</td><td class="num">{ Count(a.Keys) }</td><td class="actions">…</td></tr>
//				}
//			}
//			@Card("Add an agent") {
//				<form class="stack narrow" method="post">
//					@Input(form, Field{Name: "name", Label: "Name"})
//					<button class="button primary">Add agent</button>
//				</form>
//			}
//		}
//	}
//
// The components, by file:
//
//	layout.templ      Page, PageHeader, Back, ErrorPage, Script
//	components.templ  Card, CardNoted, Table, Facts, Fact, FactText, Stat, Tabs,
//	                  Notice, Empty, Command, Progress, Pagination, Live, Moment
//	badges.templ      Badge, LevelBadge, DecisionBadge, StatusBadge
//	form.templ        ErrorSummary, Input, TextArea, Select, Checkbox, Radios,
//	                  Checkboxes, PostButton, FilterBar
//	times.templ       Time, TimeFull, TimeLeft, Ago; format.go has Count, Plural, Duration, Bytes
//	text.go           Text, Mono, TextBlock: the only way to show what others wrote
//	fields.templ      JSONFields, ContentFields, RawJSON, HiddenWarning
//	diff.templ        Diff
//	icon.templ        Icon
//
// The Content-Security-Policy forbids inline script and style attributes, so
// layout comes from classes:
//
//	stack (tight)      children one under another
//	row (spread)       children side by side, wrapping
//	columns, stats     equal columns of cards; a row of Stat
//	with-aside         a main column and a narrow one
//	field-row, narrow  fields side by side; a width that suits a form
//	button             with primary, danger, quiet, small or wide
//	num, wrap, actions on a table cell: a number, long text, buttons
//	data-label         on a table cell: its name where a phone shows the row as a card
//	muted, small, mono, nowrap, visually-hidden, needs-script
//
// templ drops a line break between words and a component. Write { " " } there,
// or use { Visible(name) } inside a sentence.
//
// An area's own styles go in static/AREA.css and take every colour from
// static/0-tokens.css, which is what makes both themes work.
package views
