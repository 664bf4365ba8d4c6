"""`graph_transforms.TransformGraph`: named rewrites of a GraphDef."""
