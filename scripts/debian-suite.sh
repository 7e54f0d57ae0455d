# shellcheck shell=bash
# Sourced.  Unpacks packages of another Debian suite, and installs nothing.

# The machine's own Debian mirror, or else DEBIAN_MIRROR or debootstrap's.
debian_mirror() {
    local mirror=${DEBIAN_MIRROR:-}

    # shellcheck disable=SC2016  # apt expands this
    [ -n "$mirror" ] || mirror=$(apt-get indextargets --format '$(REPO_URI)' \
        'Origin: Debian' 'Label: Debian' | head -n 1)

    [ -n "$mirror" ] || mirror=$(sed -n 's/^DEF_MIRROR="\(.*\)"/\1/p' \
        /usr/sbin/debootstrap)

    echo "$mirror"
}

# debian_unpack SUITE FOLDER PACKAGE...
debian_unpack() (
    local suite=$1 folder=$2 work
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    shift 2

    folder=$(realpath -m "$folder")
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT

    cd "$work" && mkdir -p lists/partial root && : > status || exit
    echo "deb [signed-by=$keyring] $(debian_mirror) $suite main" > list

    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists"
               -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
               -o "Dir::Etc::SourceList=$work/list"
               -o Dir::Etc::SourceParts=/dev/null
               -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")

    "${apt[@]}" update && "${apt[@]}" download "$@" || exit

    for package in ./*.deb; do
        dpkg-deb -x "$package" root || exit
    done

    mkdir -p "$(dirname "$folder")" && rm -rf "$folder" && mv root "$folder"
)
