package enforce

const maxEnumBlocks = 64

func (p *parser) enum(i int, in *scope) int {
	name, parent, body := p.header(i + 1)
	if p.text(body) != "{" {
		return body
	}
	end := p.after(body) - 1
	e := &enum{name: name, parent: parent, at: p.at(i), lastLine: p.token(end).Line, modded: p.text(i-1) == "modded", byName: map[string][]*symbol{}}
	var anchor *symbol
	var steps int64
	for i = body + 1; i < end && e.err == nil; {
		switch {
		case p.isOneOf(i, ",", ";"):
			i++
		case p.text(i) == "[": // an attribute
			i = p.after(i)
		case p.isWord(i):
			member := &symbol{name: p.text(i), at: p.at(i), typeName: "int", scope: in, enum: e, anchor: anchor, steps: steps}
			member.formula, i = p.formula(i + 1)
			if member.formula != nil {
				anchor = member
				steps = 0
			}
			steps++
			e.members = append(e.members, member)
			declare(e.byName, member)
		default:
			e.err = p.at(i).errorf("%.64s is no member of an enum", p.text(i))
		}
	}
	if len(p.enums[name]) == maxEnumBlocks {
		p.faults.add(e.at, "past the limit of %d blocks for enum %s", maxEnumBlocks, name)
		return end + 1
	}
	p.enums[name] = append(p.enums[name], e)
	if !p.file.included {
		p.enumList = append(p.enumList, e)
	}
	return end + 1
}
