# shellcheck shell=bash
# Sourced by the scripts beside it: finds the checkout and the cache, and installs what is missing.
set -euo pipefail

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Root's servers run as another user, who must be able to read the cache.
if [ "$(id -u)" = 0 ]; then
	umask 022
	: "${KAFKA_FDW_CACHE:=/var/cache/kafka_fdw}"
fi
export KAFKA_FDW_CACHE=${KAFKA_FDW_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kafka_fdw}
export PYTHONPATH=$REPO/scripts${PYTHONPATH:+:$PYTHONPATH}
mkdir -p "$KAFKA_FDW_CACHE"

say() {
	echo "$*" >&2
}

# apt_get ARGUMENT...: runs apt-get as root, or asks the user to.
apt_get() {
	local as_root=()

	if [ "$(id -u)" != 0 ]; then
		as_root=(sudo)
		if ! sudo -n true 2>/dev/null && ! { [ -t 0 ] && sudo -v; }; then
			say "As root, run: apt-get $*"
			return 1
		fi
	fi
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

refresh_package_lists() {
	apt_get update || say "Could not refresh the package lists; trying with the present ones."
}

# need PACKAGE...: installs those of the Debian packages that are missing, or asks the user to.
need() {
	local package missing=()

	if ! command -v dpkg-query >/dev/null; then
		say "This is not Debian: assuming that the equivalents of these are installed: $*"
		return 0
	fi
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0

	say "Installing with apt: ${missing[*]}"
	refresh_package_lists
	apt_get install -y --no-install-recommends "${missing[@]}"
}

# need_command COMMAND PACKAGE: as need, but content with a COMMAND from anywhere.
need_command() {
	command -v "$1" >/dev/null || need "$2"
}

need_build_tools() {
	need_command python3 python3
	need gcc make libc6-dev librdkafka-dev libkrb5-dev libcurl4-openssl-dev zlib1g-dev \
		libjansson-dev libmicrohttpd-dev libpq-dev
}

# Exports PG_CONFIG: the caller's, or else that of Debian's PostgreSQL.
need_postgres() {
	local version

	[ -z "${PG_CONFIG:-}" ] || return 0
	version=$(find /usr/lib/postgresql -path '*/bin/postgres' 2>/dev/null | cut -d/ -f5 | sort -n | tail -1) || true
	if [ -z "$version" ]; then
		need postgresql
		version=$(find /usr/lib/postgresql -path '*/bin/postgres' | cut -d/ -f5)
	fi
	need "postgresql-server-dev-$version"
	export PG_CONFIG=/usr/lib/postgresql/$version/bin/pg_config
}

# clang-tidy reads the server's headers.
need_linters() {
	need_postgres
	need git clang-format clang-tidy shellcheck
}

# The databases that Debezium follows in every suite. Unlike mariadb-server, these packages start no service.
need_sources() {
	need_postgres
	need mariadb-server-core mariadb-client
}

# Puts prometheus and promtool on PATH. Debian's package would start a service, so it is only unpacked.
need_prometheus() {
	local folder=$KAFKA_FDW_CACHE/prometheus

	if command -v prometheus >/dev/null && command -v promtool >/dev/null; then
		return 0
	elif ! command -v dpkg-deb >/dev/null; then
		say "This is not Debian: the tests of monitoring/ need prometheus and promtool on PATH."
		return 0
	fi
	(
		flock 9
		if [ ! -e "$folder/complete" ]; then
			say "Unpacking Debian's prometheus into $folder"
			refresh_package_lists
			rm -rf "$folder" && mkdir "$folder" && cd "$folder"
			# From Debian 13 on, promtool is a package of its own.
			apt-get -qq download '^prom(etheus|tool)$' >&2
			for package in *.deb; do
				dpkg-deb --extract "$package" . && rm "$package"
			done
			touch complete
		fi
	) 9>"$folder.lock"
	PATH=$folder/usr/bin:$PATH
}

need_java() {
	need_command javac default-jdk-headless && need_command mvn maven
}

export GPHOME=${GPHOME:-/usr/local/greenplum-db}

have_greenplum() {
	[ -x "$GPHOME/bin/pg_config" ]
}

# use_venv FILE...: puts first on PATH a Python environment with the packages that the files list.
use_venv() {
	local venv

	need_command python3 python3
	python3 -c 'import ensurepip' 2>/dev/null || need python3-venv
	venv=$KAFKA_FDW_CACHE/venv-$({ python3 -V && cat "$@"; } | sha256sum | cut -c1-12)
	(
		flock 9
		if [ ! -e "$venv/complete" ]; then
			say "Installing with pip into $venv: the packages in ${*#"$REPO"/}"
			python3 -m venv --clear "$venv"
			"$venv/bin/pip" install --quiet "${@/#/--requirement=}" >&2
			touch "$venv/complete"
		fi
	) 9>"$venv.lock"
	PATH=$venv/bin:$PATH
}
