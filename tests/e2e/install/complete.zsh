# Prints the last word of a line after a Tab. zsh completes only at a terminal, so this makes one.
# Usage: zsh -f complete.zsh FOLDER_OF_COMPLETIONS LINE
zmodload zsh/zpty
zpty shell env TERM=dumb zsh -f
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -D -u"
zpty -w shell 'voicefit() { print "<<""$@[-1]>>" }'
zpty -w shell "$2"$'\t'
zpty -w shell exit
while zpty -r shell line; do
    if [[ $line =~ '^<<(.*)>>' ]]; then print -r -- $match; fi
done
