#!/bin/bash
# Stands in for Apple's container command. It takes only subcommands, options
# and values that Apple's command reference gives, answers in the shapes that
# Apple's guide to inspection shows, and has Docker do the work.
set -euo pipefail

refuse() {
	echo "Error: $*" >&2
	exit 64
}

# options SPEC... -- ARG... checks the leading options, each against NAME or
# NAME=PATTERN in SPEC. It leaves them in given, and the operands in rest.
options() {
	local -A known
	until [[ $1 == -- ]]; do
		known[${1%%=*}]=$1
		shift
	done
	shift
	given=()
	while [[ ${1-} == -* ]]; do
		local spec=${known[$1]-}
		[[ $spec ]] || refuse "Unknown option '$1'"
		if [[ $spec == *=* ]]; then
			[[ ${2-} =~ ^(${spec#*=})$ ]] || refuse "The value '${2-}' is invalid for '$1'"
			given+=("$1")
			shift
		fi
		given+=("$1")
		shift
	done
	rest=("$@")
}

platform='--platform=[a-z]+/[a-z0-9]+(/v[0-9]+)?'
verb=$1
shift
if [[ $verb == image || $verb == system ]]; then
	verb+=" $1"
	shift
fi

case $verb in
--version) echo "container CLI version 1.2.0 (build: release)" ;;
"system status") docker version >/dev/null ;;
create)
	options '--name=[a-zA-Z0-9][a-zA-Z0-9_.-]+' '--user=[0-9]+(:[0-9]+)?' '--workdir=/.*' '--entrypoint=.+' '--label=[^=]+=.*' \
		"$platform" '--network=default|none' '--cpus=[0-9]+' '--memory=[0-9]+[KMGTP]?' '--volume=/[^:]*:/[^:]*(:ro)?' -- "$@"
	docker create --label stand-in --stop-timeout 0 --pull never "${given[@]}" "${rest[@]}"
	;;
start)
	options -- "$@"
	docker start "${rest[@]}"
	;;
stop)
	options '--signal=SIGTERM' '--time=[0-9]+' -- "$@"
	docker stop -t 10 "${rest[@]}"
	;;
delete)
	options --force -- "$@"
	docker rm "${given[@]}" "${rest[@]}"
	;;
exec)
	options --interactive -- "$@"
	exec docker exec "${given[@]}" "${rest[@]}"
	;;
list)
	options --all '--format=json' -- "$@"
	labels='"tmux-mj.owner":{{json (.Label "tmux-mj.owner")}},"tmux-mj.session":{{json (.Label "tmux-mj.session")}}'
	state='{{if eq .State "running"}}running{{else}}stopped{{end}}'
	[[ ${given[*]} == "--all --format json" ]] || refuse "the stand-in lists only all containers, as JSON"
	all=$(docker ps --all --filter label=stand-in \
		--format '{"configuration":{"id":{{json .Names}},"labels":{'"$labels"'}},"status":{"state":"'"$state"'"}}' | paste -sd,)
	echo "[$all]"
	;;
"image pull")
	options '--progress=auto|none|ansi|plain|color' "$platform" -- "$@"
	docker pull -q "${rest[@]}"
	;;
"image inspect")
	options -- "$@"
	docker image inspect "${rest[@]}" --format '[{"variants":[{"platform":{"os":"linux","architecture":{{json .Architecture}}},
		"config":{"rootfs":{"diff_ids":{{json .RootFS.Layers}}}}}]}]'
	;;
*) refuse "Unknown command '$verb'" ;;
esac
