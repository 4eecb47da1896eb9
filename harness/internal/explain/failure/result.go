package failure

import (
	"regexp"
	"slices"
	"strings"
)

// field is one value of an Ansible result.
type field struct{ key, value string }

// shown are the fields that tell what went wrong, in the order in which they are shown, each after its label.
var shown = []field{
	{"msg", ""}, {"reason", ""}, {"censored", ""}, {"failures", ""}, {"stderr", ""}, {"module_stderr", ""}, {"stdout", ""},
	{"module_stdout", ""}, {"response", ""}, {"assertion", "assertion: "}, {"url", "url: "}, {"cmd", "command: "},
}

var (
	// section is a heading of the debug callback.
	section = regexp.MustCompile(`^(?:MSG|(?:MODULE_)?STD(?:OUT|ERR)):$`)
	// yamlKey lists keys, because the lines of a value look like keys too.
	yamlKey = regexp.MustCompile(`^(msg|reason|censored|failures|(?:module_)?std(?:out|err)(?:_lines)?|response|assertion|url|cmd|` +
		`rc|start|end|delta|changed|failed\w*|invocation|item|ansible_\w+|attempts|status\w*|dest|elapsed|evaluated_to|exception|results|` +
		`unreachable|name|state|redirected|warnings|path|owner|mode|size|uid|skip_reason):(?: [|>][-+\d]*$| |$)`)
	// nextKey ends a JSON value.
	nextKey = regexp.MustCompile(`^(?:,[ \n]?"(\w+)": |\n?\}(?:$|\n|\x60|,[ \n]\{|, "msg": |\n?\]))`)
	// commandLine joins a list of arguments.
	commandLine = strings.NewReplacer(`", "`, " ", "\",\n\"", " ", "\n- ", " ", "\n", " ")
	// filler is a message that only points at other fields.
	filler = regexp.MustCompile(`^(?:non-zero return code|All items completed|One or more items failed|MODULE FAILURE\b.*\n?.*)$`)
)

// messageOf returns what a result says went wrong. Results are pasted cut off, wrapped and unescaped, so no JSON or YAML parser reads them.
func messageOf(result string) string {
	result = strings.TrimSpace(result)
	fields := fieldsByLine(result)
	var parts []string
	for _, want := range shown {
		if want.key == "reason" && strings.Contains(result, `"stdout": `) {
			continue // a command's result has none, so it is a key of the JSON that the command printed
		}
		values := jsonValues(result, want.key)
		for _, f := range fields {
			if f.key == want.key {
				values = append(values, f.value)
			}
		}
		for _, value := range values {
			if want.key == "cmd" {
				value = commandLine.Replace(value)
			}
			value = withoutStock(value)
			if value != "" && !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(part, value) }) {
				parts = append(parts, want.value+value)
			}
		}
	}
	if len(parts) > 1 && filler.MatchString(parts[0]) && !strings.HasPrefix(parts[1], "command: ") {
		parts = parts[1:]
	}
	if len(parts) == 0 {
		return result
	}
	return warningsLast(strings.Join(parts, "\n"))
}

// warningsLast moves the warnings with which a message starts to its end, so that it starts with what went wrong.
func warningsLast(message string) string {
	lines := strings.Split(message, "\n")
	first := max(0, slices.IndexFunc(lines, func(line string) bool { return !IsWarning([]byte(line)) }))
	return strings.Join(slices.Concat(lines[first:], lines[:first]), "\n")
}

// jsonValues returns the strings, and lists of strings, under a key.
func jsonValues(result, key string) []string {
	const longestKey = 60
	var values []string
	for _, rest := range strings.Split(result, `"`+key+`": `)[1:] {
		closer := byte('"')
		if strings.HasPrefix(rest, "[") {
			closer = ']'
		} else if !strings.HasPrefix(rest, `"`) {
			continue
		}
		end := 1
		for ; end < len(rest); end++ {
			if rest[end] != closer {
				continue
			}
			// Ansible sorts its keys, which tells most of them from those of JSON inside a value.
			m := nextKey.FindStringSubmatch(rest[end+1 : min(len(rest), end+longestKey)])
			if m != nil && (m[1] == "" || m[1] > key || yamlKey.MatchString(m[1]+":")) {
				break
			}
		}
		if value := rest[1:end]; closer == ']' {
			values = append(values, strings.Trim(value, "\"\n"))
		} else {
			values = append(values, value)
		}
	}
	return values
}

// fieldsByLine reads the results of the YAML and debug callbacks.
func fieldsByLine(result string) []field {
	var fields []field
	var lines [][]string
	isJSON := strings.HasPrefix(result, "{")
	for line := range strings.SplitSeq(result, "\n") {
		if section.MatchString(line) {
			fields, lines = append(fields, field{key: strings.ToLower(strings.TrimSuffix(line, ":"))}), append(lines, nil)
		} else if m := yamlKey.FindStringSubmatch(line); m != nil && !isJSON {
			fields, lines = append(fields, field{key: m[1]}), append(lines, []string{line[len(m[0]):]})
		} else if len(lines) > 0 {
			lines[len(lines)-1] = append(lines[len(lines)-1], line)
		}
	}
	for i := range fields {
		fields[i].value = strings.TrimRight(strings.Join(lines[i], "\n"), "\n")
		if inner, ok := strings.CutPrefix(fields[i].value, "'"); ok {
			fields[i].value = strings.ReplaceAll(strings.TrimSuffix(inner, "'"), "''", "'")
		}
	}
	return fields
}

// withoutStock drops blank lines, and the advice that a tool gives whatever went wrong.
func withoutStock(text string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || traitsIn(line).has(stock)
	})
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
