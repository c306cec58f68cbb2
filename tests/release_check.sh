#!/bin/bash
# Checks the built tarball as Galaxy and Ansible's own tools would. They pin another ansible-lint, so have their own venv.
set -euo pipefail
version=$(sed -n 's/^version: //p' galaxy.yml)
tarball=$(realpath "dist/gitops-lifecycle-$version.tar.gz")
tools=$(realpath -m .venv-release)
test -d "$tools" || python3 -m venv "$tools"
"$tools/bin/pip" install -q galaxy-importer==0.4.44 antsibull-docs voluptuous -r requirements.txt
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH="$tools/bin:$PATH" ANSIBLE_COLLECTIONS_PATH="$work"
exec </dev/null > >(cat) 2>&1
ansible-galaxy collection install "$tarball"
cd "$work/ansible_collections/gitops/lifecycle"

# The other sanity tests fetch a bootstrap script from Ansible's own host.
ansible-test sanity --local --python "$(python -c 'import sysconfig; print(sysconfig.get_python_version())')" \
    --skip-test ansible-doc --skip-test changelog --skip-test import --skip-test pep8 \
    --skip-test pylint --skip-test runtime-metadata --skip-test validate-modules --skip-test yamllint

sanity=$(python -c 'import ansible_test; print(ansible_test.__path__[0])')/_util/controller/sanity
# Ansible reserves the name `message` for a module's entry in the system log, which ours do not write.
reserved="^plugins/modules/argocd_commit.py:0:0: .* Argument 'message' "
for kind in module:modules inventory:inventory lookup:lookup; do
    PYTHONPATH="$sanity/validate-modules" python "$sanity/validate-modules/validate.py" --arg-spec \
        --collection ansible_collections/gitops/lifecycle --collection-version "$version" \
        --plugin-type "${kind%:*}" plugins/"${kind#*:}"/[a-z]*.py >"$work/findings" || test $? = 3
    if grep -v "$reserved" "$work/findings"; then
        exit 1
    fi
done

antsibull-docs lint-collection-docs --plugin-docs .
cd "$work"
python -m galaxy_importer.main "$tarball"
