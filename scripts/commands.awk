# Turns "mce __commands" into the commands of mce(1) (-v format=man) or into
# bash completion (-v format=bash), so that neither can fall behind.

BEGIN { FS = "\t" }

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

$1 == "command" {
    names[++count] = $2
    usage[$2] = $3
    summary[$2] = $4
}

$1 == "option" {
    flags[$2] = flags[$2] " --" $3
    options[$2] = options[$2] ".TP\n\\fB\\-\\-" roff($3) "\\fR \\fI" roff($4) \
                  "\\fR\n" roff($5) "\n"
}

$1 == "help" {
    help[$2] = help[$2] ($3 == "" ? ".PP" : roff($3)) "\n"
}

function man(    i, name) {
    printf ".SH OPTIONS\nEvery command takes these.\n%s", options[""]
    print ".SH COMMANDS"

    for (i = 1; i <= count; i++) {
        name = names[i]
        print ".SS mce " roff(name " " usage[name])
        print roff(summary[name]) "."

        if (name in help) {
            printf ".PP\n%s", help[name]
        }

        printf "%s", options[name]
    }
}

function bash(    i, parts, first, second, top, group) {
    print "# bash completion for mce(1)\n"
    print "_mce() {"
    print "    local words line=\"${COMP_WORDS[*]:1:COMP_CWORD-1} \""
    print "    local word=${COMP_WORDS[COMP_CWORD]}\n"
    print "    case $line in"

    for (i = 1; i <= count; i++) {
        split(names[i], parts, " ")
        first = parts[1]

        if (!(first in second)) {
            top = top " " first
            second[first] = ""
        }

        if (first != names[i]) {
            second[first] = second[first] " " parts[2]
            printf "        '%s '*) words='%s' ;;\n", names[i],
                   flags[names[i]] flags[""]
        }
    }

    for (group in second) {
        printf "        '%s '*) words='%s' ;;\n", group,
               second[group] flags[group] flags[""]
    }

    printf "        *) words='%s' ;;\n", top
    print "    esac\n"
    print "    # Options only after a dash; otherwise subcommands, or files."
    print "    [[ $word = -* ]] || words=${words%% --*}"
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")"
    print "}\n"
    print "complete -o default -F _mce mce"
}

END {
    if (count == 0) {
        exit 1
    }

    if (format == "man") {
        man()
    } else {
        bash()
    }
}
