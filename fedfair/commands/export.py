"""Write a model as one ONNX file, from raw columns to `score` and `flag`. See docs/serving.md.

example:
  fedfair export out/model --onnx model.onnx
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_overwrite


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, such as out/model")
    parser.add_argument("--onnx", metavar="FILE", required=True, help="the ONNX file to write")
    parser.add_argument(
        "--data", metavar="FILE", help="your rows, to name a private model's categories"
    )
    add_overwrite(parser)


def run(args: Namespace) -> None:
    from fedfair.api.exporting import export

    with progress.shown():
        export(args.model, args.onnx, data=args.data, overwrite=args.overwrite)
    print(f"Wrote {args.onnx}")
