# The slow path of the bootstrap, read by sh from its standard input: run a
# verified copy of the executable, receiving one first if need be. It is given
# say, ours and run (see script.go), $_name, $_size and $_sum, and the cache
# folders as arguments.

digest() { openssl dgst -sha256 -r || sha256sum || shasum -a 256; } 2>/dev/null

intact() {
	ours "$1" && [ -f "$1" ] && case $(digest <"$1") in "$_sum"*) ;; *) false ;; esac
}

complain() { echo "$_dir: $*" >&2; false; }

# prepare makes $_dir private, and in it $_part, an empty file that could be run.
prepare() {
	(umask 077 && mkdir -p "$_dir") || return
	ours "$_dir" || complain "is a link, or belongs to another user" || return
	chmod 700 "$_dir" && _part=$(mktemp "$_dir/part.XXXXXXXX") && chmod 700 "$_part" || return
	[ -x "$_part" ] || complain "programs may not run there (noexec)"
}

# receive takes every byte even if the disk is full, so that another folder can
# be tried.
receive() {
	say send
	head -c "$_size" | { cat >"$_part" || { cat >/dev/null; false; }; } || return
	intact "$_part" || complain "the copy does not match its SHA-256 sum"
}

# publish never replaces a good copy: another node may be running it, which a
# network file system does not forgive.
publish() {
	chmod 500 "$_part" || return
	[ ! -d "$_dir/$_name" ] && ln "$_part" "$_dir/$_name" 2>/dev/null && return
	{ intact "$_dir/$_name" && [ -x "$_dir/$_name" ]; } ||
		{ rm -rf "${_dir:?}/$_name" && mv -f "$_part" "$_dir/$_name"; }
}

for _dir; do
	ours "$_dir" && [ -x "$_dir/$_name" ] && intact "$_dir/$_name" && run verified "$_dir/$_name"
done

if ! digest </dev/null >/dev/null; then
	echo "none of sha256sum, shasum and openssl is on PATH" >&2
	set --
fi

for _dir; do
	_part=
	if prepare && receive && publish; then
		rm -f "$_part"
		find "$_dir" -type f \( -name 'part.*' -mtime +1 -o -name 'prted-*' -mtime +90 -atime +90 \) \
			-exec rm -f {} + 2>/dev/null
		run verified "$_dir/$_name"
	fi
	[ -z "$_part" ] || rm -f "$_part"
done

say nowhere
exit 1
