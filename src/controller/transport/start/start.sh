# Starts the cached runner, or fetches it from standard input first. It runs as the final user.
#
# script.rs joins these lines into one, so comments take whole lines and no command spans two.
# It defines `launch FILE` beforehand, and sets:
#   marker    begins each line that is meant for the controller
#   runners   NAME:SIZE of each runner that may be started without asking
#   own       the roster's folder, or nothing
#   suffix    ends the name of each folder
#   replace   not empty if a cached runner has just failed
#   only_look not empty if no runner will be sent
# With the runner cached, root pays for one program, which is ls.

if [ -O / ]; then uid=0; else uid=$(id -u); fi
if [ -O "$HOME" ]; then home=$HOME/.cache/salina; else home=; fi
if [ "$uid" = 0 ]; then cache=/var/cache/salina; else cache=; fi

# Calls the function $1 for each place in turn, with $folder set.
each_folder() {
  for folder in "$own" "$cache" "$home" /var/tmp/salina-$uid /tmp/salina-$uid /dev/shm/salina-$uid; do
    [ -z "$folder" ] || { folder=$folder$suffix; $1; }
  done
}

# Succeeds if no other user can alter $folder, or the file $1 in it, which must have $size bytes.
# Sets $real to the folder's path without symlinks, by which alone it is used from then on.
is_private() {
  [ -h "$folder" ] && return 1
  [ -O "$folder" ] && cd -P "$folder" || return 1
  real=$PWD
  cd "$OLDPWD" 2>/dev/null || cd /
  set -- ${1:+"$real/$1"}
  above=$real
  while [ -n "$above" ]; do set -- "$@" "$above"; above=${above%/*}; done
  [ -k "$real" ] && return 1
  LC_ALL=C LS_BLOCK_SIZE=1 ls -ldn "$@" | {
    while read -r mode links owner group bytes rest; do
      case $owner in 0 | "$uid") ;; *) exit 1 ;; esac
      case $mode in d????????[tT]* | [d-]????-??-*) ;; *) exit 1 ;; esac
      case $mode in -*) [ "$bytes" = "$size" ] || exit 1 ;; esac
      shift
    done
    [ $# = 0 ]
  }
}

start_cached() {
  for runner in $runners; do
    name=${runner%:*} size=${runner#*:}
    if [ -f "$folder/$name" ] && is_private "$name"; then
      if [ -n "$replace" ]; then rm -f "$real/$name"; else launch "$real/$name"; fi
    fi
  done
}

# A runner in another folder serves only once the roster's own folder has been refused.
start_if_first_choice() {
  if [ -z "$own" ] || [ "$folder" = "$own$suffix" ]; then start_cached; fi
}

start_or_upload() {
  start_cached
  upload
}

unmake() {
  [ -z "$made" ] || rmdir "$folder" 2>/dev/null
}

refuse() {
  unmake
  echo "$marker refused $folder: $1"
}

# The next smaller edition makes the runner out of itself and a delta.
grow() {
  "$real/$base" --grow "$real/$base" "$name" "$size"
}

# Another run may be here too: each writes a file of its own, and the rename is atomic.
upload() {
  made=
  [ -e "$folder" ] || { made=yes; (umask 077; mkdir -p "$folder") 2>/dev/null; }
  [ -d "$folder" ] || { refuse "it cannot be made"; return; }
  is_private || { refuse "it is a symlink, or another user owns or can write to it or a folder above it"; return; }
  part=$real/$name.$marker
  (umask 077; echo "exit 0" >"$part") 2>/dev/null || { rm -f "$part"; refuse "it is full or read-only"; return; }
  chmod 700 "$part" && "$part" 2>/dev/null || { rm -f "$part"; refuse "it does not allow programs (noexec)"; return; }
  # The folder has to be gone before the controller hears of it, or its next try would lose it.
  [ -z "$only_look" ] || { rm -f "$part"; unmake; echo "$marker homeless"; exit; }
  if [ -n "$base" ] && [ -f "$real/$base" ] && (size=$base_size; is_private "$base"); then
    form=delta length=$delta unpack=grow
  elif command -v gzip >/dev/null; then
    form=gzip length=$packed unpack="gzip -dc"
  else
    form=plain length=$size unpack=cat
  fi
  echo "$marker send $form"
  # After a failed write the rest must still be read, or the next folder would get it.
  head -c "$length" | { $unpack >"$part" 2>/dev/null || { rm -f "$part"; cat >/dev/null; }; }
  # Either it has served, or it is damaged or in the way and the runner is sent again whole.
  [ "$form" != delta ] || rm -f "$real/$base"
  is_private "$name.$marker" 2>/dev/null && mv -f "$part" "$real/$name" && launch "$real/$name"
  rm -f "$part"
  [ "$form" != delta ] || { base=; upload; return; }
  refuse "it is full"
}

each_folder start_if_first_choice
echo "$marker platform $(uname -sm)"
read -r name size packed base base_size delta || exit
runners=$name:$size
each_folder start_if_first_choice
# The link may drop in mid-upload, and the unfinished file must go then too.
trap 'rm -f "$part"; exit 1' HUP PIPE
each_folder start_or_upload
echo "$marker homeless"
