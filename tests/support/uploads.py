"""Sending files to POST /imports."""

import io
import zipfile


def post_files(api, files, *, dry_run=False, **overrides):
    """`files` is {relative path: text or bytes}."""
    parts = [("files", (name, content)) for name, content in files.items()]
    return api.post("/imports", params={"dry_run": dry_run}, files=parts, data=overrides)


def upload(api, files, **overrides):
    response = post_files(api, files, **overrides)
    assert response.is_success, response.text
    return response.json()


def upload_folder(api, folder, pattern="**/*", **overrides):
    paths = sorted(path for path in folder.glob(pattern) if path.is_file())
    files = {path.relative_to(folder.parent).as_posix(): path.read_bytes() for path in paths}
    return upload(api, files, **overrides)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()
