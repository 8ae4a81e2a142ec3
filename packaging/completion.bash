# shellcheck shell=bash
# Completes voicefit's commands, flags and values. The build adds `_voicefit_choices PLACE`, which
# sets `words` and `paths` to what may stand there, and fails for a flag that takes no value.

_voicefit() {
    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words paths place='' operand=1 i
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        [=:]) place=${place:-rest} ;; # bash cuts words at these
        --*) _voicefit_choices "$command ${COMP_WORDS[i]}" && place=${COMP_WORDS[i]} ;;
        *) if [ "$place" ]; then place=; else operand=$((operand + 1)); fi ;;
        esac
    done
    [ "$word" != = ] || word=
    [[ $place || $word != -* ]] || place=flags

    words='' paths=''
    if [[ $COMP_CWORD == 1 || $command == help ]]; then
        _voicefit_choices commands
    else
        _voicefit_choices "$command ${place:-$operand}"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    if [ "$paths" ]; then
        compopt -o filenames -o default 2>/dev/null
        [ ${#COMPREPLY[@]} = 0 ] || mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -F _voicefit voicefit
